#pragma once

#include "async/background.hpp"
#include "run/run_context.hpp"

namespace tenter {

/// Puts questions to a person while one call goes on: about a connection, or about what a
/// background command has changed. The run stays in memory meanwhile. One question may be open at a
/// time, and its tasks must be awaited shielded.
class LiveQuestions {
 public:
  LiveQuestions(RunContext& run, std::size_t index) : run_{run}, index_{index} {}

  /// Nothing if no answer comes, as when the caller or the run is cancelled. It may be awaited from
  /// outside the call.
  Task<std::optional<Approval>> ask(ApprovalRequest request);
  /// Stores what has been recorded, without waiting for that.
  void commit_soon(const asio::any_io_executor& executor);
  /// For the call, before it goes on. It waits for an open question.
  Task<> close();

 private:
  struct Question;

  Task<> put(std::shared_ptr<Question> question);
  Task<std::optional<Approval>> consult(const ApprovalRequest& request);
  Task<> commit();

  RunContext& run_;
  std::size_t index_;
  Background jobs_;
};

}  // namespace tenter
