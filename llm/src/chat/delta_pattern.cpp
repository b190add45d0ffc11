#include "chat/delta_pattern.hpp"

#include <algorithm>

#include "text/slices.hpp"
#include "text/utf8.hpp"

namespace tenter {
namespace {

/// Removes `prefix` and the rest of the string that it opens, up to the closing quote.
std::optional<std::string_view> take_string(std::string_view& event, std::string_view prefix) {
  if (!event.starts_with(prefix)) return std::nullopt;
  event.remove_prefix(prefix.size());
  const auto is_special = [](unsigned char c) { return c == '"' || c == '\\' || c < ' '; };
  const std::string_view text{event.begin(), std::ranges::find_if(event, is_special)};
  event.remove_prefix(text.size());
  return is_utf8(text) ? std::optional{text} : std::nullopt;
}

}  // namespace

void DeltaPattern::learn(std::string_view event, std::string_view text, std::string_view padding) {
  if (!lies_within(event, text)) return;
  std::string_view rest{text.end(), event.end()};
  if (!padding.empty() && !lies_within(rest, padding)) return;
  before_text_.assign(event.begin(), text.begin());
  before_padding_.clear();
  if (!padding.empty()) {
    before_padding_.assign(rest.begin(), padding.begin());
    rest = {padding.end(), rest.end()};
  }
  ending_ = rest;
}

std::optional<std::string_view> DeltaPattern::text_of(std::string_view event) const {
  if (before_text_.empty()) return std::nullopt;
  const auto text = take_string(event, before_text_);
  if (!text || (!before_padding_.empty() && !take_string(event, before_padding_)))
    return std::nullopt;
  return event == ending_ ? text : std::nullopt;
}

}  // namespace tenter
