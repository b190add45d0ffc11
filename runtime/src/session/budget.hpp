#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>

#include "records/record.hpp"

namespace tenter {

struct Limits;

/// How a run ends.
struct Ending {
  EndReason reason = EndReason::answered;
  std::string error;
};

/// What one run has spent, and whether it may go on.
struct Budget {
  /// How often one call has gone badly.
  struct Streak {
    std::string tool;
    int tries = 0;
    int last_step = 0;
    bool refused = false;

    friend bool operator==(const Streak&, const Streak&) = default;
  };

  /// A call that has its result.
  struct Call {
    std::string_view tool;
    /// JSON text.
    std::string_view args;
    int step = 0;
    Outcome outcome = Outcome::ok;
    bool may_write = false;
  };

  void count_reply(const record::Replied& reply);
  void count_call(const Call& call);

  /// Why no further step may be taken.
  [[nodiscard]] std::optional<Ending> exhausted(const Limits& limits) const;
  /// The part of that which also stops the run's child sessions.
  [[nodiscard]] std::optional<Ending> out_of_tokens(const Limits& limits) const;

  int steps = 0;
  /// As the server reported it; and the tokens of requests for which it reported none.
  Usage usage;
  std::int64_t estimated_tokens = 0;
  int cut_off_replies = 0;
  /// How often a `stop` hook has sent the model back.
  int continuations = 0;
  /// By a hash of the tool and its arguments.
  std::unordered_map<std::size_t, Streak> streaks;

  friend bool operator==(const Budget&, const Budget&) = default;
};

/// An estimate.
std::int64_t tokens_in(std::size_t bytes);

/// The tokens of a request and its reply. Their sizes stand in where there is no `usage`.
record::Spent tokens_of(const std::optional<Usage>& usage, std::size_t bytes);

}  // namespace tenter
