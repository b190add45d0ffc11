#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "records/record.hpp"

namespace tenter {

/// Text in the history that no summary may replace.
struct PinnedText {
  /// As in `record::Part`.
  std::string source;
  std::string_view text;
  /// Its message's, in the history.
  std::size_t position = 0;
};

/// What the model is shown of a history: all of it, until that is compacted. Then a recap may stand
/// for the older messages, and some results are shortened.
class Window {
 public:
  /// The server's count for a request of the first `sent` messages.
  struct Report {
    std::size_t sent = 0;
    Usage usage;
  };

  explicit Window(const std::vector<MessagePtr>& history) : history_{history} {}

  /// Follows the history, whose last message is new.
  void extend();
  /// Marks a part of that message.
  void keep(std::string source, std::string_view text);
  /// For the reply that is about to join the history.
  void report(const Usage& usage) { report_ = {messages().size(), usage}; }
  void apply(const record::Compacted& compacted);

  [[nodiscard]] History messages() const { return compacted_.empty() ? history_ : compacted_; }
  /// 1 if the first message is a recap, and else 0.
  [[nodiscard]] std::size_t first_original() const { return first_position_ > 0 ? 1 : 0; }
  /// Where one of `messages`, other than the recap, stands in the history.
  [[nodiscard]] std::size_t position_of(std::size_t index) const {
    return first_position_ + index - first_original();
  }
  /// The reverse. The recap stands for all that precedes the others.
  [[nodiscard]] std::size_t index_of(std::size_t position) const {
    return position < first_position_ ? 0 : position - first_position_ + first_original();
  }
  [[nodiscard]] const std::string& summary() const { return summary_; }
  [[nodiscard]] int summarised_steps() const { return summarised_steps_; }
  /// Of text and arguments.
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  /// The latest, unless the window has been compacted since.
  [[nodiscard]] const std::optional<Report>& latest_report() const { return report_; }

  /// The user's own words, oldest first.
  [[nodiscard]] std::span<const PinnedText> prompts() const { return prompts_; }
  /// Skills and rules: the latest from each source.
  [[nodiscard]] std::span<const PinnedText> briefings() const { return briefings_; }

 private:
  const std::vector<MessagePtr>& history_;
  std::vector<MessagePtr> compacted_;
  std::size_t first_position_ = 0;
  std::string summary_;
  int summarised_steps_ = 0;
  std::size_t bytes_ = 0;
  std::optional<Report> report_;
  std::vector<PinnedText> prompts_;
  std::vector<PinnedText> briefings_;
};

/// At most `bytes` of the start and the end of `text`, around a note of what is missing.
std::string shortened(std::string_view text, std::size_t bytes, std::string_view advice = {});

}  // namespace tenter
