#pragma once

#include "server/anthropic/protocol.hpp"

namespace tenter::app::anthropic {

/// Takes the body's `config` into `environment`, and refuses what the sandbox cannot give.
void patch_config(json::object& environment, const Field& body, const Agent& offer);

/// Adds what the environment forbids.
void restrict_to(const json::object& environment, Restrictions& restrictions);

}  // namespace tenter::app::anthropic
