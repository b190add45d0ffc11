#pragma once

#include <tenter/llm/model.hpp>

namespace tenter {

class RetryListener : public ReplyListener {
 public:
  /// The deltas heard so far are void: attempt `attempt` + 1 starts after `delay`.
  virtual void on_retry(int attempt, Duration delay, const ModelError& error) = 0;
};

/// How long to wait after `attempt` has failed. Clients that failed together do not return
/// together.
Duration jittered_backoff(int attempt);

/// Decides when one request is tried again.
class RetrySchedule {
 public:
  /// As `Limits::max_retries`.
  explicit RetrySchedule(int max_retries) : max_retries_{max_retries} {}

  /// How long to wait after one more transient failure. Nothing: give up.
  std::optional<Duration> delay_after(const ModelError& error);

 private:
  int max_retries_;
  int failures_ = 0;
  int overloads_ = 0;
  Duration waited_{};
};

/// The same failure in other words.
ModelError reworded(ModelError error, const std::string& message);

/// The one retry loop, for failures before and during a reply alike.
Task<Reply> reply_with_retries(Conversation& conversation, History history, RetryListener& listener,
                               int max_retries);

}  // namespace tenter
