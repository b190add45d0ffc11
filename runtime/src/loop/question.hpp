#pragma once

#include "loop/judgement.hpp"

namespace tenter {

/// Puts one open call before a person, and turns the answer into the judgement's ruling. While
/// there is no answer, the ruling stays an `ask`. Its functions must be awaited shielded.
class Question {
 public:
  Question(RunContext& run, std::size_t index, Judgement& judgement)
      : run_{run}, index_{index}, judgement_{judgement} {}

  /// For a ruling that asks. `hooks` have run so far.
  Task<> ask(const PackedHooks& hooks);

  /// For a call that was asked about or answered in an earlier run. Nothing but an answer settles
  /// it, whatever its hooks would say by now.
  Task<> take_up();

  /// Whether the call still reaches the files, and adds and removes the lines, that were approved.
  Task<bool> approval_holds();

 private:
  /// Gives the diff as it may be stored and sent.
  Task<std::string> prepare(ApprovalRequest& request) const;
  Task<> consult(const ApprovalRequest& request);
  void apply(const Approval& approval);

  RunContext& run_;
  std::size_t index_;
  Judgement& judgement_;
};

}  // namespace tenter
