#pragma once

#include <stdexcept>

#include <tenter/io/process.hpp>
#include <tenter/tools/invocation.hpp>
#include <tenter/tools/sandbox.hpp>

namespace tenter {

/// Landlock will not do for this search. Start it again from the beginning, in the sandbox.
struct NeedsSandbox : std::runtime_error {
  NeedsSandbox() : runtime_error{"the search needs the sandbox"} {}
};

/// Runs ripgrep so that it can open only its own libraries and the files of `rg.directory`, which
/// is all that it needs the sandbox for, in a small part of the time. `sandbox` must not be off.
/// Throws `NeedsSandbox`, perhaps after some output.
Task<ProcessResult> run_under_landlock(const Sandbox& sandbox, const Invocation& call,
                                       ProcessOptions rg);

}  // namespace tenter
