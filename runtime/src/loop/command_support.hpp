#pragma once

#include "changes/step_changes.hpp"
#include "core/command_context.hpp"
#include "loop/live_questions.hpp"

namespace tenter {

/// What the runtime does around one call that runs a command, or that meets the session's
/// background commands. Its tasks must be awaited shielded.
class CommandSupport {
 public:
  static bool is_needed(const RunContext& run, const Invocation& call);

  CommandSupport(RunContext& run, StepChanges& step, std::size_t index, Invocation call)
      : run_{run}, step_{step}, index_{index}, call_{std::move(call)} {}

  /// Gives the call its gate, its masks and its permit. Throws if it cannot run.
  Task<> prepare();
  /// Once its intent is on record, and before its own changes begin.
  Task<> review_earlier_changes();
  /// Runs the tool, and meanwhile lets connections put their questions.
  Task<ToolResult> execute();
  /// Once `landed` has.
  Task<> review_later_changes(std::span<const FileChange> landed, CallResult& result);

 private:
  RunContext& run_;
  StepChanges& step_;
  std::size_t index_;
  Invocation call_;
  std::shared_ptr<CommandContext> context_ = std::make_shared<CommandContext>();
  std::string news_;
};

}  // namespace tenter
