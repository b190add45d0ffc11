#pragma once

#include <tenter/llm/model.hpp>

namespace tenter {

class RetryListener : public ReplyListener {
 public:
  /// The deltas heard so far are void: attempt `attempt` + 1 starts after `delay`.
  virtual void on_retry(int attempt, Duration delay, const ModelError& error) = 0;
};

/// The same failure in other words.
ModelError reworded(ModelError error, const std::string& message);

/// The one retry loop, for failures before and during a reply alike.
Task<Reply> reply_with_retries(Conversation& conversation, History history, RetryListener& listener,
                               int max_retries);

}  // namespace tenter
