#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <boost/container/static_vector.hpp>

namespace tenter {

/// Most events of a stream differ from the last only in a few words of text, and in what no decoder
/// reads: a sequence number, and padding that hides the text's length. Comparing the rest costs a
/// tenth of parsing it.
class DeltaPattern {
 public:
  /// `text` is a whole string of the valid JSON object `event`. Unless it is a view into that,
  /// the pattern stays as it was. Returns whether it has changed.
  bool learn(std::string_view event, std::string_view text);

  /// The text of an event that fits, and is therefore valid JSON. It lasts until the next call.
  std::optional<std::string_view> text_of(std::string_view event);

 private:
  /// A value that may differ.
  struct Gap {
    enum class Kind : std::uint8_t { text, padding, number };

    /// In `model_`. A string's gap is between its quotes.
    std::uint32_t begin;
    std::uint32_t end;
    Kind kind;
  };

  void add_gap(std::string_view event, std::string_view value, Gap::Kind kind);
  /// Removes the rest of a string from `event`, up to the closing quote.
  std::optional<std::string_view> take_text(std::string_view& event);

  /// The event that was learnt, without its last braces, among which Anthropic pads with spaces.
  std::string model_;
  std::size_t last_braces_ = 0;
  /// In order.
  boost::container::static_vector<Gap, 3> gaps_;
  std::string unescaped_;
};

}  // namespace tenter
