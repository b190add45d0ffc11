#include "expansion/word_builder.hpp"

#include <algorithm>
#include <array>

#include "words/lexing.hpp"
#include "words/limits.hpp"

namespace tenter::shell {
namespace {

// An unquoted `{`, `,` and `}`, until their word ends.
constexpr char opener = '\x1c';
constexpr char comma = '\x1d';
constexpr char closer = '\x1e';

// Braces expand before a value is split, so until then: where it splits, and a `""`.
constexpr char gap = '\x1f';
constexpr char nothing = '\x1a';

constexpr int max_brace_groups = 64;

/// Turns the marks that turned out to mean nothing back into text.
void settle(std::string& text) {
  std::erase(text, nothing);
  const auto last_bracket = text.rfind(']');
  for (std::size_t i = 0; i < text.size(); ++i) {
    char& c = text[i];
    if (c == opener) c = '{';
    if (c == comma) c = ',';
    if (c == closer) c = '}';
    if (c == mark::bracket && (last_bracket == std::string::npos || last_bracket < i)) c = '[';
  }
}

}  // namespace

void WordBuilder::add_quoted(const Word& piece) {
  host_.spend(piece.text.size());
  if (makes_arguments_ && holds_any(piece.text, std::string{opener, comma, closer, gap, nothing}))
    host_.doubt();
  if (makes_arguments_ && piece.text.empty()) current_.text += nothing;
  current_.text += piece.text;
  current_.source = std::max(current_.source, piece.source);
}

void WordBuilder::add_unquoted(char c) {
  constexpr std::string_view special = "*?[{,}";
  constexpr std::array marks{mark::star, mark::question, mark::bracket, opener, comma, closer};
  if (makes_arguments_ && holds(" \t\n", c)) return end_word();
  current_.text += makes_arguments_ && holds(special, c) ? marks.at(special.find(c)) : c;
}

void WordBuilder::add_expanded(const Words& value, bool is_quoted) {
  if (!makes_arguments_) return add_quoted(joined(value));
  for (const Word& item : value) {
    if (&item != value.data()) current_.text += gap;
    if (is_quoted) {
      add_quoted(item);
      continue;
    }
    host_.spend(item.text.size());
    if (holds_any(item.text, std::string{opener, comma, closer, gap, nothing})) host_.doubt();
    std::string pattern = as_pattern(item.text);
    for (const char blank : {' ', '\t', '\n'}) std::ranges::replace(pattern, blank, gap);
    current_.text += pattern;
    current_.source = std::max(current_.source, item.source);
  }
}

bool WordBuilder::takes_tilde() const {
  const std::string& text = current_.text;
  if (text.empty() || text == std::string{opener} || text.ends_with(comma)) return true;
  return makes_arguments_ ? text.ends_with('=') && text.size() == name_length(text) + 1
                          : text.ends_with(':');
}

bool WordBuilder::ends_in_slash() const {
  return current_.text.ends_with('/') || current_.text.ends_with(std::string{'/', nothing});
}

Words WordBuilder::finish() && {
  if (!makes_arguments_) return {std::move(current_)};
  end_word();
  return std::move(words_);
}

void WordBuilder::end_word() {
  add_alternatives(std::move(current_.text), 0);
  current_ = {};
}

void WordBuilder::add_alternatives(std::string text, int depth) {
  for (auto end = text.find(closer); end != std::string::npos; end = text.find(closer, end)) {
    host_.spend(++depth > max_brace_groups ? SIZE_MAX : text.size());
    const auto begin = text.rfind(opener, end);
    if (begin == std::string::npos) {
      text[end] = '}';
      continue;
    }
    const std::string inside = text.substr(begin + 1, end - begin - 1);
    if (holds(inside, comma)) {
      for (std::size_t at = 0, stop = 0; stop != std::string::npos; at = stop + 1) {
        stop = inside.find(comma, at);
        add_alternatives(
            text.substr(0, begin) + inside.substr(at, stop - at) + text.substr(end + 1), depth);
      }
      return;
    }
    // A range, such as {1..100}, is not spelled out.
    const bool is_range = fits(inside, "*..*") && !holds(inside, '/');
    text.replace(begin, end - begin + 1,
                 is_range ? std::string{mark::some_name} : '{' + inside + '}');
    end = begin;
  }
  for (Word& word : split({std::move(text), current_.source}, {&gap, 1})) {
    host_.spend(word_cost);
    settle(word.text);
    words_.push_back(std::move(word));
  }
}

}  // namespace tenter::shell
