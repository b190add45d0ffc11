#pragma once

#include <tenter/io/process.hpp>
#include <tenter/tools/invocation.hpp>
#include <tenter/tools/sandbox.hpp>

namespace tenter {

/// Whether the sandbox confines anything. The first call tries bubblewrap out.
Task<bool> is_active(const Sandbox& sandbox);

bool is_strict(const Sandbox& sandbox);

/// Runs `process` for `call`, with its directory as the workspace; inside the sandbox, if that is
/// active.
Task<ProcessResult> run_confined(const Sandbox& sandbox, const Invocation& call,
                                 ProcessOptions process);
/// The same for a process that serves many calls. Its `/tmp` is `owner`'s, and goes with that.
Task<ProcessResult> run_confined(const Sandbox& sandbox, std::shared_ptr<const void> owner,
                                 ProcessOptions process);

/// If `output` suggests that the sandbox stood in the way: says so, and names the setting.
std::string sandbox_advice(const Sandbox& sandbox, const Invocation& call, std::string_view output,
                           bool failed);

}  // namespace tenter
