#pragma once

#include "flags/agent_flags.hpp"

namespace tenter::app {

struct AcpRequest {
  AgentFlags agent;
};

/// `tenter acp`: an agent of the Agent Client Protocol, version 1, on stdin and stdout.
int acp_command(const AcpRequest& request);

}  // namespace tenter::app
