#pragma once

#include "setup/agent.hpp"

namespace tenter::app {

struct AcpRequest {
  AgentChoice agent;
};

/// `tenter acp`: an agent of the Agent Client Protocol, version 1, on stdin and stdout.
int acp_command(const AcpRequest& request);

}  // namespace tenter::app
