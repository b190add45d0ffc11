#pragma once

#include "loop/judgement.hpp"

namespace tenter {

/// Gets one open call approved or denied, and turns the answer into the judgement's ruling. The
/// question and the answer are records, whether the answer comes at once or after a restart. While
/// there is none, the ruling stays an `ask`. Its functions must be awaited shielded.
class ApprovalFlow {
 public:
  ApprovalFlow(RunContext& run, std::size_t index, Judgement& judgement)
      : run_{run}, index_{index}, judgement_{judgement} {}

  /// For a ruling that asks. `hooks` have run so far, and are taken if there is anybody to ask.
  Task<> ask(PackedHooks& hooks);

  /// The same for the changes of a call that has run. There must be somebody to ask.
  Task<> ask_about_changes(PackedHooks& hooks, std::string diff);
  /// For a call that was asked about in an earlier run. Nothing but an answer settles it, whatever
  /// its hooks would say by now.
  Task<> resume();

  /// Whether the call still reaches the files, and adds and removes the lines, that were approved.
  Task<bool> approval_holds();

 private:
  [[nodiscard]] const OpenCall& open_call() const { return run_.state.open_calls[index_]; }
  /// Gives the diff as it may be stored and sent.
  Task<std::string> add_diff(ApprovalRequest& request) const;
  /// `diff` is as it may be stored and sent.
  Task<> put(const ApprovalRequest& request, PackedHooks& hooks, const std::string& diff);
  Task<> consult(ApprovalRequest request);
  void apply_answer();

  RunContext& run_;
  std::size_t index_;
  Judgement& judgement_;
};

}  // namespace tenter
