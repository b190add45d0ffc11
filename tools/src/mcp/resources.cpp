#include "mcp/resources.hpp"

#include <algorithm>
#include <array>

#include <boost/algorithm/string/predicate.hpp>
#include <fmt/format.h>

#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>

#include "core/tool_parts.hpp"
#include "text/digest.hpp"
#include "text/json_text.hpp"
#include "text/utf8.hpp"

namespace tenter::mcp {
namespace {

constexpr Duration resource_probe_time = std::chrono::seconds{2};
constexpr std::size_t max_pages = 100;
constexpr std::size_t max_uri_bytes = 8192;

struct List {
  std::string_view method;
  std::string_view key;
  std::string_view uri_key;
};

/// The templates come first, since they are few and would be cut off a long list.
constexpr auto lists =
    std::to_array<List>({{"resources/templates/list", "resourceTemplates", "uriTemplate"},
                         {"resources/list", "resources", "uri"}});

class ResourceListing {
 public:
  ResourceListing(std::string server, std::string filter)
      : server_{std::move(server)}, filter_{std::move(filter)} {}

  Task<> add_all(const Ask& ask, const List& list) {
    json::object params;
    for (std::size_t pages = 0; pages < max_pages && !result_.details.truncated; ++pages) {
      json::object page;
      try {
        page = co_await ask(list.method, params);
      } catch (const RpcError& error) {
        if (error.code != RpcError::method_not_found) throw;
      }
      if (const json::array* entries = array_in(page, list.key)) {
        for (const json::value& entry : *entries) add(entry, list);
      }
      const std::string_view next = string_in(page, "nextCursor");
      if (next.empty() || next == string_in(params, "cursor")) co_return;
      params["cursor"] = next;
    }
    result_.details.truncated = true;
  }

  ToolResult finish() && {
    if (result_.details.truncated) {
      append_line(result_.text,
                  fmt::format("[{} has more resources. Narrow them with filter.]", server_));
    }
    return std::move(result_);
  }

 private:
  void add(const json::value& entry, const List& list) {
    const json::object* resource = entry.if_object();
    const std::string_view uri = resource ? string_in(*resource, list.uri_key) : "";
    if (uri.empty() || uri.size() > max_uri_bytes || result_.details.truncated) return;
    json::object shown{{"server", server_}, {list.uri_key, uri}};
    for (const char* key : {"name", "title", "mimeType", "description"}) {
      if (const std::string_view text = string_in(*resource, key); !text.empty())
        shown[key] = preview(text, 300);
    }
    const std::string line = json::serialize(shown);
    if (!boost::icontains(line, filter_)) return;
    result_.details.truncated = result_.text.size() + line.size() > max_shown_bytes;
    if (!result_.details.truncated) append_line(result_.text, line);
  }

  std::string server_;
  std::string filter_;
  ToolResult result_;
};

json::object as_block(json::object content) {
  const std::string type{string_in(content, "mimeType")};
  const std::string_view blob = string_in(content, "blob");
  if (!blob.empty() &&
      (type.starts_with("text/") || type.ends_with("json") || type.ends_with("xml"))) {
    if (const auto text = from_base64(blob); text && is_utf8(*text)) content["text"] = *text;
  }
  json::object block{{"type", "resource"}};
  block["resource"] = std::move(content);
  return block;
}

}  // namespace

Task<bool> lists_resources(Link& link) {
  for (const List& list : lists) {
    try {
      const json::object page = co_await link.ask({list.method, {}, resource_probe_time});
      const json::array* entries = array_in(page, list.key);
      if ((entries && !entries->empty()) || !string_in(page, "nextCursor").empty()) co_return true;
    } catch (const RpcError& error) {
      if (error.code != RpcError::method_not_found) co_return true;
    } catch (const Failure&) {
      co_return true;  // The model's own listing will say what is wrong.
    }
  }
  co_return false;
}

Task<ToolResult> resource_listing(Ask ask, std::string server, std::string filter) {
  ResourceListing listing{std::move(server), std::move(filter)};
  for (const List& list : lists) co_await listing.add_all(ask, list);
  co_return std::move(listing).finish();
}

void reshape_as_tool_result(json::object& result) {
  json::array blocks;
  if (const json::array* contents = array_in(result, "contents")) {
    for (const json::value& content : *contents) {
      if (content.is_object()) blocks.emplace_back(as_block(content.get_object()));
    }
  }
  result["content"] = std::move(blocks);
}

bool links_to_resource(const json::object& result) {
  const json::array* blocks = array_in(result, "content");
  return blocks && std::ranges::any_of(*blocks, [](const json::value& block) {
           return block.is_object() && string_in(block.get_object(), "type") == "resource_link";
         });
}

}  // namespace tenter::mcp
