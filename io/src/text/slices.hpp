#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include <tenter/io/strings.hpp>

namespace tenter {

inline constexpr std::size_t max_character_bytes = 4;

constexpr bool continues_character(char byte) {
  return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U;
}

/// Whether `part` is a view into `whole`.
constexpr bool lies_within(std::string_view whole, std::string_view part) {
  return std::less_equal{}(whole.data(), part.data()) &&
         std::less{}(part.data(), whole.data() + whole.size());
}

/// At most the first `bytes` of `text`, ending between two characters.
constexpr std::string_view head_of(std::string_view text, std::size_t bytes) {
  if (text.size() <= bytes) return text;
  for (std::size_t i = 1; i < max_character_bytes && bytes > 0; ++i) {
    if (continues_character(text[bytes])) --bytes;
  }
  return text.substr(0, bytes);
}

/// At most the last `bytes` of `text`, starting between two characters.
constexpr std::string_view tail_of(std::string_view text, std::size_t bytes) {
  if (text.size() <= bytes) return text;
  text.remove_prefix(text.size() - bytes);
  for (std::size_t i = 1; i < max_character_bytes && !text.empty(); ++i) {
    if (continues_character(text.front())) text.remove_prefix(1);
  }
  return text;
}

/// Adds `paragraph`, unless it is empty, after a blank line.
inline void append_paragraph(std::string& text, std::string_view paragraph) {
  if (!text.empty() && !paragraph.empty()) text += "\n\n";
  text += paragraph;
}

}  // namespace tenter
