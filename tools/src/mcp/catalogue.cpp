#include "mcp/catalogue.hpp"

#include <algorithm>
#include <set>

#include <tenter/io/text.hpp>

#include "core/mcp_names.hpp"
#include "core/tool_definition.hpp"
#include "log/log.hpp"
#include "mcp/input_schema.hpp"
#include "text/digest.hpp"
#include "text/json_text.hpp"

namespace tenter::mcp {
namespace {

constexpr std::size_t max_tools = 1'000;
constexpr std::size_t max_schema_bytes = std::size_t{128} << 10U;
constexpr std::size_t max_description_characters = 16'384;
constexpr std::int64_t max_lifetime_ms = 3'600'000;

/// The server checks its arguments too, so a schema that is wrong need not cost the tool.
Schema schema_to_check(const json::object& schema) {
  try {
    return Schema{checkable_part(schema)};
  } catch (const std::invalid_argument&) {
    return Schema{json::object{}};
  }
}

McpTool tool_of(const json::object& listed, std::string name, const CatalogueOptions& options) {
  const json::object* given = object_in(listed, "inputSchema");
  json::object schema = given ? *given : json::object{};
  const std::string shown = json::serialize(as_shown_to_models(schema));
  if (shown.size() > max_schema_bytes) throw std::invalid_argument{"its schema is over 128 KiB"};

  Route route{std::string{string_in(listed, "name")}};
  if (options.mirrors_headers) route.marks = header_marks_in(schema);
  const std::string description =
      preview(string_in(listed, "description"), max_description_characters);
  // A hint decides only how calls are shown. Whatever the server says, the effects are unknown.
  const json::object* hints = object_in(listed, "annotations");
  const ToolKind kind = hints && flag_in(*hints, "readOnlyHint") ? ToolKind::read : ToolKind::other;
  return {detail::ToolDefinition::tool_of({std::move(name),
                                           InternedText{description},
                                           InternedText{shown},
                                           schema_to_check(schema),
                                           options.handler_for(route),
                                           {.kind = kind}}),
          route.tool, description, std::move(schema)};
}

/// Empty if the server has no tools, or no such page.
Task<json::object> ask_for_page(Link& link, const json::object& params, Deadline deadline,
                                bool may_be_past_end) {
  try {
    co_return co_await link.ask({"tools/list", params, deadline - Clock::now()});
  } catch (const RpcError& error) {
    if (!may_be_past_end && error.code != RpcError::method_not_found) throw;
  }
  co_return json::object{};
}

}  // namespace

Task<Listing> list_tools(Link& link, Deadline deadline) {
  Listing listing;
  json::object params;
  std::string first_page;
  for (std::size_t pages = 1, bytes = 0;; ++pages) {
    // A cursor may be empty. But some servers mean the end by that, and refuse it or start over.
    const bool may_be_past_end = pages > 1 && string_in(params, "cursor").empty();
    json::object page = co_await ask_for_page(link, params, deadline, may_be_past_end);
    if (const json::array* tools = array_in(page, "tools")) {
      const std::string text = json::serialize(*tools);
      if (may_be_past_end && text == first_page) co_return listing;
      if (pages == 1) first_page = text;
      bytes += text.size();
      listing.digest = sha256({listing.digest, text});
      listing.tools.insert(listing.tools.end(), tools->begin(), tools->end());
    }
    if (pages > max_tools || listing.tools.size() > max_tools || bytes > max_message_bytes)
      throw Failure{Failure::Kind::refused, "its list goes on past 1,000 tools, pages or 16 MiB"};
    listing.lifetime = std::chrono::milliseconds{
        std::clamp<std::int64_t>(integer_in(page, "ttlMs").value_or(0), 0, max_lifetime_ms)};
    const json::value& next = page["nextCursor"];
    if (next.is_null() || (may_be_past_end && next == params.at("cursor"))) co_return listing;
    params["cursor"] = next;
  }
}

Catalogue make_catalogue(const json::array& tools, const CatalogueOptions& options) {
  const auto leave_out = [&](std::string_view tool, std::string_view reason) {
    log_warning("the tool \"{}\" of the MCP server {} is left out: {}",
                printable_line(preview(tool)), printable_line(options.server), reason);
  };
  std::vector<const json::object*> entries;
  std::vector<std::string> listed_names;
  for (std::set<std::string_view> seen; const json::value& entry : tools) {
    const std::string_view name = entry.is_object() ? string_in(entry.get_object(), "name") : "";
    if (name.empty() || !seen.insert(name).second) {
      leave_out(name, "it has no name of its own");
      continue;
    }
    entries.push_back(&entry.get_object());
    listed_names.emplace_back(name);
  }

  Catalogue catalogue;
  std::vector<std::string> names = names_for(options.prefix, listed_names);
  for (std::size_t i = 0; i < entries.size(); ++i) {
    try {
      catalogue.push_back(tool_of(*entries[i], std::move(names[i]), options));
    } catch (const std::invalid_argument& error) {
      leave_out(listed_names[i], error.what());
    }
  }
  return catalogue;
}

}  // namespace tenter::mcp
