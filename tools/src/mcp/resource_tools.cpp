#include "mcp/resource_tools.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include <tenter/io/cancellation.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>

#include "core/standard_names.hpp"
#include "core/tool_definition.hpp"
#include "core/tool_parts.hpp"
#include "mcp/client.hpp"
#include "text/json_text.hpp"

namespace tenter::mcp {
namespace {

using detail::McpClient;
using Servers = std::vector<McpServer>;

std::string names_of(const Servers& servers) {
  std::vector<std::string_view> names;
  for (const McpServer& server : servers) names.emplace_back(server.spec().name);
  return to_utf8(fmt::to_string(fmt::join(names, ", ")));
}

ToolResult no_such_server(std::string_view name, const Servers& servers) {
  return ToolResult::error(fmt::format("No MCP server named \"{}\" has resources. These have: {}.",
                                       preview(name), names_of(servers)));
}

Task<ToolResult> list_resources(Servers servers, Invocation call) {
  const std::string_view name = string_in(call.args(), "server");
  const std::string filter{string_in(call.args(), "filter")};
  ToolResult all{.is_error = true};
  bool was_found = false;
  for (const McpServer& server : servers) {
    if (!name.empty() && server.spec().name != name) continue;
    was_found = true;
    const ToolResult listed = co_await McpClient::of(server).list_resources(filter);
    append_line(all.text, listed.text);
    all.is_error &= listed.is_error;
    all.details.truncated |= listed.details.truncated;
  }
  if (!was_found) co_return no_such_server(name, servers);
  if (all.text.empty()) co_return only_note("No resources.");
  co_return all;
}

Task<ToolResult> read_resource(Servers servers, Invocation call) {
  const std::string_view name = string_in(call.args(), "server");
  const auto server = std::ranges::find_if(
      servers, [&](const McpServer& candidate) { return candidate.spec().name == name; });
  if (server == servers.end()) co_return no_such_server(name, servers);
  const std::string uri{string_in(call.args(), "uri")};
  co_return co_await McpClient::of(*server).read_resource(uri);
}

/// It names the servers, so that a rule can tell which ones a call without a `server` reaches.
json::value listing_schema(const Servers& servers) {
  json::value schema = arguments_schema(R"({
    "server": {"type": "string", "description": "Only this server's. Default: all."},
    "filter": {"type": "string", "description": "Only those that mention this text."}})",
                                        {});
  json::array& names = schema.at_pointer("/properties/server").as_object()["enum"].emplace_array();
  for (const McpServer& server : servers) names.emplace_back(to_utf8(server.spec().name));
  return schema;
}

/// Some models fill in every argument.
Tool taking_empty_server(const Tool& tool) {
  detail::ToolDefinition definition = detail::ToolDefinition::of(tool);
  definition.translate = [](json::object& args) {
    if (const json::value* server = args.if_contains("server"); server && *server == "")
      args.erase("server");
  };
  return detail::ToolDefinition::tool_of(std::move(definition));
}

}  // namespace

std::vector<Tool> resource_tools(const Servers& servers) {
  const auto handler = [&](Task<ToolResult> (*work)(Servers, Invocation)) {
    return [work, servers](const Invocation& call) { return shielded(work(servers, call)); };
  };
  std::vector<Tool> tools;
  tools.emplace_back(
      std::string{list_resources_tool},
      fmt::format("List the resources of MCP servers, such as documents, records and schemas, and "
                  "the templates for URIs of others. These servers have some: {}.",
                  names_of(servers)),
      listing_schema(servers), handler(list_resources),
      ToolOptions{.read_only = true, .kind = ToolKind::read});
  tools.back() = taking_empty_server(tools.back());
  // The model writes the URI and the server interprets it, so a read can reach any file or host.
  tools.emplace_back(std::string{read_resource_tool}, "Read a resource of an MCP server.",
                     arguments_schema(R"({
        "server": {"type": "string", "description": "The server's name."},
        "uri": {"type": "string", "minLength": 1,
                "description": "As listed or linked to, or a template that you have filled in."}})",
                                      {"server", "uri"}),
                     handler(read_resource), ToolOptions{.kind = ToolKind::read});
  return tools;
}

}  // namespace tenter::mcp
