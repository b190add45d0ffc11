#include <iterator>

#include <fmt/format.h>
#include <utf8.h>

#include <tenter/io/text.hpp>

#include "text/slices.hpp"
#include "text/utf8.hpp"

namespace tenter {
namespace {

bool is_control(char32_t c) {
  return c < 0x20 || (c >= 0x7F && c <= 0x9F);
}

bool reorders_text(char32_t c) {
  return (c >= 0x202A && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
}

std::string escape_controls(std::string_view bytes, bool keep_layout) {
  const std::string text = to_utf8(std::string{bytes});
  std::string shown;
  shown.reserve(text.size());
  for (auto at = text.begin(); at != text.end();) {
    const auto start = at;
    const auto c = static_cast<std::uint32_t>(utf8::unchecked::next(at));
    if (c == '\n') {
      shown += keep_layout ? "\n" : "\\n";
    } else if (c == '\t') {
      shown += keep_layout ? "\t" : "\\t";
    } else if (c == '\r') {
      if (!keep_layout || at == text.end() || *at != '\n') shown += "\\r";
    } else if (is_control(c)) {
      fmt::format_to(std::back_inserter(shown), "\\x{:02x}", c);
    } else if (reorders_text(c)) {
      fmt::format_to(std::back_inserter(shown), "\\u{:04x}", c);
    } else {
      shown.append(start, at);
    }
  }
  return shown;
}

}  // namespace

// Without a branch, so that it is vectorised: 20 times as fast as validating.
bool is_ascii(std::string_view bytes) {
  unsigned char bits = 0;
  for (const char byte : bytes) bits |= static_cast<unsigned char>(byte);
  return bits < 0x80;
}

bool is_utf8(std::string_view bytes) {
  return is_ascii(bytes) || utf8::is_valid(bytes.begin(), bytes.end());
}

std::string to_utf8(std::string bytes) {
  if (is_utf8(bytes)) return bytes;
  std::string text;
  utf8::replace_invalid(bytes.begin(), bytes.end(), std::back_inserter(text));
  return text;
}

std::string preview(std::string_view text, std::size_t characters) {
  if (text.empty()) return {};
  if (characters < text.size()) text = head_of(text, characters * max_character_bytes);
  std::string start = to_utf8(std::string{text});
  auto end = start.begin();
  for (; characters > 0 && end != start.end(); --characters) utf8::unchecked::next(end);
  start.erase(end, start.end());
  return start;
}

std::string printable(std::string_view text) {
  return escape_controls(text, true);
}

std::string printable_line(std::string_view text) {
  return escape_controls(text, false);
}

}  // namespace tenter
