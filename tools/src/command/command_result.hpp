#pragma once

#include <tenter/io/output_capture.hpp>
#include <tenter/tools/tool.hpp>

#include "sandbox/confinement.hpp"

namespace tenter {

/// The output, with the sandbox's notes, which it takes from `report`. With no `ending`, the
/// command still runs. `call` is the one that started it.
ToolResult result_of_command(const Sandbox& sandbox, const Invocation& call,
                             const OutputCapture& output, CommandReport& report,
                             const std::optional<ProcessResult>& ending);

/// Such as "Exit code 2".
std::string headline(const ProcessResult& ending, Duration timeout);

}  // namespace tenter
