#include <boost/json/parse.hpp>

#include <tenter/io/blocking.hpp>
#include <tenter/tools/standard_tools.hpp>

#include "standard/builtin_tools.hpp"
#include "text/json_text.hpp"

namespace tenter {
namespace {

auto declares_path(const Workspace& workspace, std::vector<ResolvedPath> Effects::* list) {
  return [workspace, list](const json::object& args) {
    return blocking([&workspace, &args, list] {
      Effects effects;
      (effects.*list).push_back(workspace.resolve(string_in(args, "path")));
      return effects;
    });
  };
}

}  // namespace

json::value arguments_schema(std::string_view properties,
                             std::initializer_list<const char*> required) {
  return {{"type", "object"},
          {"properties", json::parse(properties)},
          {"required", json::array(required.begin(), required.end())},
          {"additionalProperties", false}};
}

ToolOptions reads_path(const Workspace& workspace) {
  return {.read_only = true, .effects = declares_path(workspace, &Effects::reads)};
}

ToolOptions writes_path(const Workspace& workspace) {
  return {.effects = declares_path(workspace, &Effects::writes)};
}

Tool::Handler blocking_handler(std::string (*work)(const Invocation&)) {
  return [work](const Invocation& call) {
    return blocking([work, &call] { return ToolResult::ok(work(call)); });
  };
}

ToolSet standard_tools(const Workspace& workspace, const StandardToolOptions& options) {
  return {read_file_tool(workspace),
          write_file_tool(workspace),
          patch_file_tool(workspace),
          search_tool(workspace, options.sandbox),
          list_files_tool(workspace, options.sandbox),
          run_command_tool(workspace, options)};
}

}  // namespace tenter
