#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tenter {

inline constexpr std::string_view utf8_bom = "\xEF\xBB\xBF";

constexpr std::string_view without_bom(std::string_view text) {
  return text.starts_with(utf8_bom) ? text.substr(utf8_bom.size()) : text;
}

/// Without the blanks and line breaks at its ends.
constexpr std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const auto first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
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

}  // namespace tenter
