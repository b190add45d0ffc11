#include "mcp/result_text.hpp"

#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "standard/builtin_tools.hpp"
#include "text/json_text.hpp"
#include "text/slices.hpp"

namespace tenter::mcp {
namespace {

std::string left_out(std::string_view what, const json::object& block, std::string_view data_key) {
  const std::string_view type = string_in(block, "mimeType");
  const std::string_view data = string_in(block, data_key);
  const std::size_t bytes = (data.find_last_not_of('=') + 1) * 3 / 4;
  return fmt::format("[{} ({}{}{} bytes) is left out: only text can be shown to you.]", what,
                     preview(type), type.empty() ? "" : ", ", bytes);
}

std::string text_of(const json::object& block) {
  const std::string_view type = string_in(block, "type");
  if (type == "text") return std::string{string_in(block, "text")};
  if (type == "image") return left_out("An image", block, "data");
  if (type == "audio") return left_out("Audio", block, "data");
  if (type == "resource_link") {
    const std::string_view description = string_in(block, "description");
    return fmt::format("[A link to {}: {}{}{}]", string_in(block, "name"), string_in(block, "uri"),
                       description.empty() ? "" : " ", description);
  }
  if (const json::object* resource = object_in(block, "resource"); resource && type == "resource") {
    const std::string name =
        fmt::format("The resource {}", preview(string_in(*resource, "uri"), 500));
    if (!resource->contains("text")) return left_out(name, *resource, "blob");
    return fmt::format("[{}]\n{}", name, string_in(*resource, "text"));
  }
  return fmt::format("[Content of the type \"{}\" is left out: only text can be shown to you.]",
                     preview(type));
}

/// Servers repeat structured content as text, or wrap their text or their blocks to make some.
bool repeats(const json::value& structured, const json::value& content, std::string_view text) {
  const json::object* object = structured.if_object();
  if (!object) return json::serialize(structured) == text;
  if (object->size() == 1) {
    const json::value& only = object->begin()->value();
    if (only == content || (only.is_string() && only.get_string() == text)) return true;
  }
  return parse_object(text) == *object;
}

}  // namespace

ToolResult read_result(const json::object& result) {
  ToolResult read{.is_error = flag_in(result, "isError")};
  const json::value* structured = result.if_contains("structuredContent");
  bool owes_structured = structured && !structured->is_null();
  if (const json::array* blocks = array_in(result, "content")) {
    for (const json::value& block : *blocks) {
      if (!block.is_object()) continue;
      const std::string text = text_of(block.get_object());
      append_line(read.text, text);
      owes_structured = owes_structured && !repeats(*structured, result.at("content"), text);
    }
  }
  if (owes_structured) append_line(read.text, json::serialize(*structured));
  if (read.text.empty())
    read.text = read.is_error ? "The call failed, and the server gave no reason." : no_output_note;
  return read;
}

}  // namespace tenter::mcp
