#pragma once

#include <tenter/io/process.hpp>
#include <tenter/tools/invocation.hpp>
#include <tenter/tools/sandbox.hpp>

namespace tenter {

/// Whether the sandbox confines anything. The first call tries bubblewrap out.
Task<bool> is_active(const Sandbox& sandbox);

bool is_strict(const Sandbox& sandbox);
/// Whether a command can change anything but its workspace and its own `/tmp`.
bool reaches_outside(const Sandbox& sandbox);

/// `run_confined` for a process that serves many calls. Its `/tmp` is `owner`'s, and goes with
/// that.
Task<ProcessResult> run_confined(const Sandbox& sandbox, std::shared_ptr<const void> owner,
                                 ProcessOptions process);

}  // namespace tenter
