#pragma once

#include "changes/step_changes.hpp"
#include "loop/live_questions.hpp"

// Judges the changes that are real before anything has seen them: those of a background command,
// and those of a call that a crash cut off. What the run's rules and hooks reject is rolled back.
// Await these shielded.
namespace tenter {

/// Puts right what a crash has left in the session's workspace, if that is free.
Task<> recover_workspace(RunContext& run);
/// The same for what taking `lock` has found.
Task<> judge_interrupted(RunContext& run, std::shared_ptr<WorkspaceLock> lock);

/// Records and judges what the session's background commands have changed since the last time, but
/// for the paths in `others`. Without `questions`, a hook's question counts as a refusal. Gives
/// what the model has to be told.
Task<std::string> review_background(RunContext& run, StepChanges& step, LiveQuestions* questions,
                                    std::span<const FileChange> others = {});
/// At a run's end: reviews them, and first ends them unless `they_go_on`.
Task<> settle_background(RunContext& run, bool they_go_on);

}  // namespace tenter
