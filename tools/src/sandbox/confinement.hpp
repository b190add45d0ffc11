#pragma once

#include <tenter/io/process.hpp>
#include <tenter/tools/invocation.hpp>
#include <tenter/tools/sandbox.hpp>

#include "core/change_stage.hpp"
#include "core/command_context.hpp"

namespace tenter {

/// Whether the sandbox confines anything. The first call tries bubblewrap out.
Task<bool> is_active(const Sandbox& sandbox);

bool is_strict(const Sandbox& sandbox);
/// Whether a command can change anything but its workspace and its own `/tmp`, with no connection
/// through the proxy.
bool reaches_outside(const Sandbox& sandbox);
/// What the session's commands see as `/tmp`, in a sandbox that is active. Blocks.
std::filesystem::path temp_folder_of(const Sandbox& sandbox,
                                     const std::shared_ptr<const void>& session);

/// What a command of the model's has beyond any other process.
struct CommandRun {
  std::shared_ptr<CommandContext> context = std::make_shared<CommandContext>();
  std::shared_ptr<CommandReport> report = std::make_shared<CommandReport>();
  /// These two are for a background command. It may have no observer.
  std::shared_ptr<WriteObserver> observer;
  std::function<void()> on_start;
};
/// `run_confined` for such a command. Must be awaited shielded.
Task<ProcessResult> run_command_confined(Sandbox sandbox, Invocation call, ProcessOptions process,
                                         CommandRun run);

/// `run_confined` for a process that serves many calls. Its `/tmp` is `owner`'s, and goes with
/// that.
Task<ProcessResult> run_confined(const Sandbox& sandbox, std::shared_ptr<const void> owner,
                                 ProcessOptions process);

}  // namespace tenter
