#include <fnmatch.h>

#include <algorithm>
#include <cctype>
#include <charconv>

#include <tenter/io/strings.hpp>
#include <tenter/shell/word.hpp>

#include "words/lexing.hpp"

namespace tenter::shell {
namespace {

/// Consumes the digits of a numeric escape.
char take_code(std::string_view& text, std::size_t max_digits, int base) {
  const std::string_view digits = text.substr(0, max_digits);
  unsigned code = 0;
  const char* const end = std::from_chars(digits.begin(), digits.end(), code, base).ptr;
  text.remove_prefix(static_cast<std::size_t>(end - digits.begin()));
  if (code == 0) return '\n';  // A NUL separates items, as a line break does.
  return code < 0x80 ? static_cast<char>(code) : mark::some_name;
}

/// `text` starts after the backslash.
void take_escape(std::string_view& text, std::string& out) {
  constexpr std::string_view letters = "abefnrtv\\'\"";
  constexpr std::string_view meanings = "\a\b\x1b\f\n\r\t\v\\'\"";
  const char letter = text.front();
  if (letter >= '0' && letter <= '7') {
    out += take_code(text, 3, 8);
    return;
  }
  text.remove_prefix(1);
  if (const auto width = std::string_view{"xuU"}.find(letter); width != std::string_view::npos) {
    out += take_code(text, std::size_t{2} << width, 16);
  } else if (holds(letters, letter)) {
    out += meanings[letters.find(letter)];
  } else {
    out += {'\\', letter};
  }
}

}  // namespace

std::string as_pattern(std::string_view text) {
  std::string pattern{text};
  const auto last_bracket = text.rfind(']');
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    char& c = pattern[i];
    if (c == '*') c = mark::star;
    if (c == '?') c = mark::question;
    if (c == '[' && last_bracket != std::string_view::npos && i < last_bracket) c = mark::bracket;
  }
  return pattern;
}

std::string as_written(std::string_view text) {
  std::string written{text};
  for (char& c : written) {
    if (c == mark::star) c = '*';
    if (c == mark::question) c = '?';
    if (c == mark::bracket) c = '[';
  }
  return written;
}

std::string shown(std::string_view text) {
  std::string out;
  for (const char c : as_written(text)) {
    if (c == mark::any_depth) {
      out += "**";
    } else if (holds(mark::unknowns, c)) {
      out += "…";
    } else {
      out += c;
    }
  }
  return out;
}

bool fits_pattern(std::string_view name, std::string_view pattern) {
  if (!holds_any(pattern, mark::wildcards)) return name == pattern;
  std::string escaped;
  for (const char c : pattern) {
    if (holds("*?[\\", c)) escaped += '\\';
    escaped += c;
  }
  return ::fnmatch(as_written(escaped).c_str(), std::string{name}.c_str(), FNM_PERIOD) == 0;
}

bool fits(std::string_view text, std::string_view pattern, char wildcard) {
  const auto first = pattern.find(wildcard);
  if (first == std::string_view::npos) return text == pattern;
  if (!text.starts_with(pattern.substr(0, first))) return false;
  text.remove_prefix(first);
  pattern.remove_prefix(first + 1);
  while (holds(pattern, wildcard)) {
    const std::string_view part = take_field(pattern, {&wildcard, 1});
    const auto at = text.find(part);
    if (at == std::string_view::npos) return false;
    text.remove_prefix(at + part.size());
  }
  return text.ends_with(pattern);
}

bool one_of(std::string_view text, std::string_view choices) {
  // Every table is searched through this, so it compares as it goes and calls nothing.
  for (const char* at = choices.begin(); at < choices.end(); ++at) {
    const char* const choice = at;
    const char* same = text.begin();
    for (; at != choices.end() && same != text.end() && *at == *same && *at != '|' && *at != '*';
         ++at)
      ++same;
    const char* const differs = at;
    while (at != choices.end() && *at != '|') ++at;
    if (differs == at ? same == text.end() : *differs == '*' && fits(text, {choice, at}))
      return true;
  }
  return false;
}

Word joined(std::span<const Word> words, std::string_view separator) {
  Word whole;
  for (const Word& word : words) {
    if (&word != words.data()) whole.text += separator;
    whole.text += word.text;
    whole.source = std::max(whole.source, word.source);
  }
  return whole;
}

Words split(const Word& word, std::string_view separators) {
  Words parts;
  for (std::string_view rest = word.text; !rest.empty();) {
    if (const auto part = take_field(rest, separators); !part.empty())
      parts.push_back({std::string{part}, word.source});
  }
  return parts;
}

std::string unescaped(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const char c = text.front();
    text.remove_prefix(1);
    if (c == '\\' && !text.empty()) {
      take_escape(text, out);
    } else {
      out += c;
    }
  }
  return out;
}

std::size_t name_length(std::string_view text) {
  if (text.empty() || std::isdigit(static_cast<unsigned char>(text.front())) != 0) return 0;
  const auto* end = std::ranges::find_if(
      text, [](unsigned char c) { return c >= 0x80 || (std::isalnum(c) == 0 && c != '_'); });
  return static_cast<std::size_t>(end - text.begin());
}

bool is_assignment(std::string_view text) {
  const std::size_t length = name_length(text);
  return length > 0 && text.substr(length).starts_with('=');
}

bool is_harmless_variable(std::string_view text) {
  return one_of(
      text.substr(0, text.find('=')),
      "CI|CGO_ENABLED|COLUMNS|DEBUG|FORCE_COLOR|GOARCH|GOOS|LANG|LANGUAGE|LC_*|NODE_ENV|"
      "NO_COLOR|PYTHONDONTWRITEBYTECODE|PYTHONUNBUFFERED|RUST_BACKTRACE|RUST_LOG|TERM|TZ");
}

}  // namespace tenter::shell
