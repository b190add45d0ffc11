#pragma once

#include "runs/host_context.hpp"

namespace tenter {

/// As `SessionHost::fork`. Must be awaited shielded.
Task<HostedFork> fork_hosted(HostContext& context, SessionKey session, ForkOptions options,
                             std::string key);

}  // namespace tenter
