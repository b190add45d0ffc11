#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include <tenter/hooks/context.hpp>
#include <tenter/llm/message.hpp>

namespace tenter {

struct Limits;

/// What one run has spent, and whether it may go on.
class Budget {
 public:
  Budget() = default;
  Budget(int steps, const Usage& usage) : steps_{steps}, usage_{usage} {}

  /// `request_bytes` stands in for the prompt's tokens if the server reported none.
  void count_reply(const Reply& reply, std::size_t request_bytes);
  /// The same for a summary, which is no step.
  void count_tokens(const Reply& reply, std::size_t request_bytes);
  /// For an attempt that failed, which is billed too.
  void count_usage(const Usage& usage) { usage_ += usage; }
  void count_call(const Invocation& call, Outcome outcome);

  /// Why no further step may be taken.
  [[nodiscard]] std::optional<std::string> exhausted(const Limits& limits) const;

  [[nodiscard]] int steps() const { return steps_; }
  [[nodiscard]] const Usage& usage() const { return usage_; }
  /// Estimates included.
  [[nodiscard]] std::int64_t tokens() const {
    return usage_.input_tokens + usage_.output_tokens + estimated_tokens_;
  }

  /// How often a `stop` hook has sent the model back.
  int continuations = 0;

 private:
  struct Streak {
    std::string tool;
    int tries = 0;
    int last_step = 0;
    bool refused = false;
  };

  int steps_ = 0;
  Usage usage_;
  std::int64_t estimated_tokens_ = 0;
  int cut_off_replies_ = 0;
  /// Calls that went badly, by fingerprint.
  std::unordered_map<std::size_t, Streak> streaks_;
};

}  // namespace tenter
