#include "mcp/result_text.hpp"

#include <algorithm>
#include <optional>
#include <span>
#include <stdexcept>
#include <vector>

#include <fmt/format.h>

#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>

#include "core/tool_parts.hpp"
#include "image/formats.hpp"
#include "text/digest.hpp"
#include "text/json_text.hpp"

namespace tenter::mcp {
namespace {

std::string left_out(std::string_view what, const json::object& block, std::string_view data_key) {
  const std::string_view type = string_in(block, "mimeType");
  const std::string_view data = string_in(block, data_key);
  const std::size_t bytes = (data.find_last_not_of('=') + 1) * 3 / 4;
  return fmt::format("[{} ({}{}{} bytes) is left out: only text and images can be shown to you.]",
                     what, preview(type), type.empty() ? "" : ", ", bytes);
}

bool starts_as_image(std::string_view base64) {
  constexpr std::size_t enough = 32;
  return !image_type_of(from_base64(base64.substr(0, enough)).value_or("")).empty();
}

/// In base64, if the block is an image or a resource that is one.
std::optional<std::string_view> image_in(const json::object& block) {
  if (string_in(block, "type") == "image") return string_in(block, "data");
  const json::object* resource = object_in(block, "resource");
  if (!resource || !resource->contains("blob")) return std::nullopt;
  const std::string_view blob = string_in(*resource, "blob");
  if (string_in(*resource, "mimeType").starts_with("image/") || starts_as_image(blob)) return blob;
  return std::nullopt;
}

/// Gives the text that stands in its place.
std::string add_image(Images& images, std::string_view base64) {
  if (images.size() == max_images_per_message)
    return "[An image is left out: a result has at most 20.]";
  try {
    images.push_back(Image::from_base64(base64));
    return fmt::format("[Image {}: {}.]", images.size(), to_string(images.back()));
  } catch (const std::invalid_argument& error) {
    return fmt::format("[An image is left out: {}.]", error.what());
  }
}

std::string text_of(const json::object& block, Images& images) {
  if (const auto image = image_in(block)) return add_image(images, *image);
  const std::string_view type = string_in(block, "type");
  if (type == "text") return std::string{string_in(block, "text")};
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
  return fmt::format(
      "[Content of the type \"{}\" is left out: only text and images can be shown to you.]",
      preview(type));
}

/// Servers repeat structured content as text, or wrap their text or their blocks to make some.
bool repeats(const json::value& structured, const json::value& content,
             std::span<const std::string> texts) {
  const json::object* object = structured.if_object();
  if (!object) return std::ranges::count(texts, json::serialize(structured)) > 0;
  const json::value* only = object->size() == 1 ? &object->begin()->value() : nullptr;
  if (only && *only == content) return true;
  return std::ranges::any_of(texts, [&](std::string_view text) {
    return (only && only->is_string() && only->get_string() == text) ||
           parse_object(text) == *object;
  });
}

}  // namespace

bool has_images(const json::object& result) {
  const json::array* blocks = array_in(result, "content");
  return blocks && std::ranges::any_of(*blocks, [](const json::value& block) {
           return block.is_object() && image_in(block.get_object());
         });
}

ToolResult read_result(const json::object& result) {
  ToolResult read{.is_error = flag_in(result, "isError")};
  std::vector<std::string> texts;
  if (const json::array* blocks = array_in(result, "content")) {
    for (const json::value& block : *blocks) {
      if (block.is_object())
        append_line(read.text, texts.emplace_back(text_of(block.get_object(), read.images)));
    }
  }
  const json::value* structured = result.if_contains("structuredContent");
  if (structured && !structured->is_null() &&
      (texts.empty() || !repeats(*structured, result.at("content"), texts)))
    append_line(read.text, json::serialize(*structured));
  if (read.text.empty())
    read.text = read.is_error ? "The call failed, and the server gave no reason." : no_output_note;
  return read;
}

}  // namespace tenter::mcp
