#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tenter {

/// Most events of a stream differ from the last only in a few words of text, and perhaps in a
/// string of random padding. Comparing the rest costs a twentieth of parsing it.
class DeltaPattern {
 public:
  /// `text` and `padding` are whole strings of the valid JSON `event`. Nothing is learnt unless
  /// they are views into it, in that order. Empty padding counts as none.
  void learn(std::string_view event, std::string_view text, std::string_view padding);

  /// The text of an event that fits, and whose strings have no escapes.
  [[nodiscard]] std::optional<std::string_view> text_of(std::string_view event) const;

 private:
  std::string before_text_;
  /// Empty if there is no padding.
  std::string before_padding_;
  std::string ending_;
};

}  // namespace tenter
