#pragma once

#include <tenter/io/strings.hpp>
#include <tenter/shell/word.hpp>

namespace tenter {

enum class PageFormat { html, xml, text, binary, unknown };

/// A `Content-Type` without its parameters.
constexpr std::string_view media_type_of(std::string_view content_type) {
  return trimmed(take_field(content_type, ";,"));
}

/// Of a `Content-Type` in lower case. Servers give source code all kinds of types, so only the body
/// tells what an `unknown` one is.
inline PageFormat format_of(std::string_view content_type) {
  using shell::one_of;
  const std::string_view type = media_type_of(content_type);
  if (one_of(type, "text/html|application/xhtml+xml")) return PageFormat::html;
  if (one_of(type, "*/xml|*+xml")) return PageFormat::xml;
  if (one_of(type, "text/*|*json")) return PageFormat::text;
  // Apache takes TypeScript for video/mp2t.
  if (type == "video/mp2t") return PageFormat::unknown;
  return one_of(type, "image/*|audio/*|video/*|font/*|application/pdf|*zip|*/x-tar|*/wasm")
             ? PageFormat::binary
             : PageFormat::unknown;
}

}  // namespace tenter
