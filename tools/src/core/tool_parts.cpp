#include "core/tool_parts.hpp"

#include <tenter/io/blocking.hpp>
#include <tenter/io/strings.hpp>

#include "core/tool_definition.hpp"
#include "text/json_text.hpp"

namespace tenter {

namespace {

using PathList = std::vector<ResolvedPath> Effects::*;

Task<Effects> effects_on(const Workspace& workspace, std::string_view path, PathList list) {
  std::optional<ResolvedPath> resolved = workspace.resolve_cached(path);
  if (!resolved) resolved = co_await blocking([&] { return workspace.resolve(path); });
  Effects effects;
  (effects.*list).push_back(std::move(*resolved));
  co_return effects;
}

auto declares_path(const Workspace& workspace, PathList list) {
  return [workspace, list](const json::object& args) {
    return effects_on(workspace, string_in(args, "path"), list);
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

Tool staging(const Tool& tool) {
  detail::ToolDefinition definition = detail::ToolDefinition::of(tool);
  definition.stages_changes = true;
  return detail::ToolDefinition::tool_of(std::move(definition));
}

Tool::Handler blocking_handler(ToolResult (*work)(const Invocation&)) {
  return [work](const Invocation& call) { return blocking([work, &call] { return work(call); }); };
}

void add_note(ToolResult& result, std::string_view note) {
  const std::size_t before = result.text.size();
  append_line(result.text, note);
  result.details.note += result.text.substr(before);
}

ToolResult only_note(std::string_view note) {
  ToolResult result;
  add_note(result, note);
  return result;
}

}  // namespace tenter
