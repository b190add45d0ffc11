#pragma once

#include "core/command_context.hpp"
#include "run/run_context.hpp"
#include "snapshots/file_state.hpp"

// What `RunOptions::reports_progress` adds to a run's events.
namespace tenter {

/// Emits `tool_output` as the call's command prints, until it is cancelled. It runs shielded, and
/// throws nothing.
Task<> report_output(const RunContext& run, Invocation call,
                     std::shared_ptr<CommandContext> command);

/// For `Event::changed`.
std::vector<ChangedFile> changed_files_in(std::span<const FileChange> landed);

}  // namespace tenter
