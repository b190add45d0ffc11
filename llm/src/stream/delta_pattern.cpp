#include "stream/delta_pattern.hpp"

#include <algorithm>

#include "text/slices.hpp"
#include "text/utf8.hpp"

namespace tenter {
namespace {

constexpr auto npos = std::string_view::npos;
/// Any longer one is left to the parser.
constexpr std::size_t max_digits = 18;

std::string_view take_while(std::string_view& text, auto predicate) {
  const std::string_view taken{text.begin(), std::ranges::find_if_not(text, predicate)};
  text.remove_prefix(taken.size());
  return taken;
}

bool skip(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

/// Up to a string's next escape, or its end.
std::string_view take_unescaped(std::string_view& text) {
  return take_while(text, [](unsigned char c) { return c != '"' && c != '\\' && c >= ' '; });
}

std::string_view take_digits(std::string_view& text) {
  return take_while(text, [](char c) { return c >= '0' && c <= '9'; });
}

bool is_number(std::string_view digits) {
  return digits.size() == 1 || (!digits.empty() && digits.size() <= max_digits && digits[0] != '0');
}

/// What follows `key`, which has its quotes and its colon. In valid JSON those bytes can only be
/// the end of a key.
std::string_view value_after(std::string_view event, std::string_view key) {
  // A search for the quote would stop at every string.
  const std::size_t at = event.find(key.substr(1));
  if (at == npos || event[at - 1] != '"') return {};
  event.remove_prefix(at + key.size() - 1);
  skip(event, " ");
  return event;
}

/// Nothing if `ending` has more than braces and spaces.
std::optional<std::size_t> braces_in(std::string_view ending) {
  std::size_t braces = 0;
  for (const char c : ending) {
    if (c != '}' && c != ' ') return std::nullopt;
    braces += c == '}' ? 1 : 0;
  }
  return braces;
}

}  // namespace

bool DeltaPattern::learn(std::string_view event, std::string_view text) {
  if (!lies_within(event, text)) return false;
  const std::size_t ending = event.find_last_not_of("} ") + 1;
  model_ = event.substr(0, ending);
  last_braces_ = static_cast<std::size_t>(std::ranges::count(event.substr(ending), '}'));

  gaps_.clear();
  add_gap(event, text, Gap::Kind::text);
  if (std::string_view rest = value_after(event, R"("obfuscation":)"); skip(rest, "\"")) {
    const std::string_view padding = take_unescaped(rest);
    if (rest.starts_with('"')) add_gap(event, padding, Gap::Kind::padding);
  }
  std::string_view rest = value_after(event, R"("sequence_number":)");
  const std::string_view number = take_digits(rest);
  if (rest.starts_with(',') || rest.starts_with('}')) add_gap(event, number, Gap::Kind::number);
  return true;
}

void DeltaPattern::add_gap(std::string_view event, std::string_view value, Gap::Kind kind) {
  const auto begin = static_cast<std::uint32_t>(value.data() - event.data());
  gaps_.insert(std::ranges::lower_bound(gaps_, begin, {}, &Gap::begin),
               {begin, begin + static_cast<std::uint32_t>(value.size()), kind});
}

std::optional<std::string_view> DeltaPattern::text_of(std::string_view event) {
  const std::string_view model = model_;
  std::optional<std::string_view> text;
  std::size_t compared = 0;
  for (const Gap& gap : gaps_) {
    if (!skip(event, model.substr(compared, gap.begin - compared))) return std::nullopt;
    compared = gap.end;
    if (gap.kind == Gap::Kind::text) {
      text = take_text(event);
    } else if (gap.kind == Gap::Kind::padding ? !is_ascii(take_unescaped(event))
                                              : !is_number(take_digits(event))) {
      return std::nullopt;
    }
  }
  if (!skip(event, model.substr(compared)) || braces_in(event) != last_braces_) return std::nullopt;
  return text;
}

std::optional<std::string_view> DeltaPattern::take_text(std::string_view& event) {
  // An escape by number is left to the parser, which knows of surrogates.
  constexpr std::string_view escapes = R"("\/bfnrt)";
  constexpr std::string_view meanings = "\"\\/\b\f\n\r\t";
  std::string_view text = take_unescaped(event);
  if (event.starts_with('\\')) {
    unescaped_ = text;
    while (skip(event, "\\")) {
      const std::size_t escape = event.empty() ? npos : escapes.find(event.front());
      if (escape == npos) return std::nullopt;
      event.remove_prefix(1);
      unescaped_ += meanings[escape];
      unescaped_ += take_unescaped(event);
    }
    text = unescaped_;
  }
  return is_utf8(text) ? std::optional{text} : std::nullopt;
}

}  // namespace tenter
