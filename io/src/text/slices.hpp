#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace tenter {

inline constexpr std::string_view utf8_bom = "\xEF\xBB\xBF";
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

constexpr std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const auto first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

constexpr std::string_view without_bom(std::string_view text) {
  return text.starts_with(utf8_bom) ? text.substr(utf8_bom.size()) : text;
}

/// Removes and returns what stands before the first of `separators`, or else all of `text`.
constexpr std::string_view take_field(std::string_view& text, std::string_view separators) {
  const auto end =
      separators.size() == 1 ? text.find(separators.front()) : text.find_first_of(separators);
  const auto field = text.substr(0, end);
  text.remove_prefix(end == std::string_view::npos ? text.size() : end + 1);
  return field;
}

/// Without their line breaks.
inline std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) lines.push_back(take_field(text, "\n"));
  return lines;
}

/// Adds `line`, unless it is empty, on a line of its own.
inline void append_line(std::string& text, std::string_view line) {
  if (!line.empty() && !text.empty() && !text.ends_with('\n')) text += '\n';
  text += line;
}

/// Adds `paragraph`, unless it is empty, after a blank line.
inline void append_paragraph(std::string& text, std::string_view paragraph) {
  if (!text.empty() && !paragraph.empty()) text += "\n\n";
  text += paragraph;
}

}  // namespace tenter
