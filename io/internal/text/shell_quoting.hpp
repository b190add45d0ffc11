#pragma once

#include <string>
#include <string_view>

namespace tenter {

/// `text` in single quotes, which a POSIX shell reads as one word with that very text.
inline std::string single_quoted(std::string_view text) {
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? R"('\'')" : std::string_view{&c, 1};
  return word + '\'';
}

/// Whether a shell takes this argument as it is. zsh expands a leading `=`.
constexpr bool is_plain_argument(std::string_view text) {
  constexpr std::string_view plain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-";
  return !text.empty() && text.front() != '=' &&
         text.find_first_not_of(plain) == std::string_view::npos;
}

/// `text` as one argument, in quotes only if it needs them.
inline std::string shell_argument(std::string_view text) {
  return is_plain_argument(text) ? std::string{text} : single_quoted(text);
}

}  // namespace tenter
