#pragma once

#include "policy/policy.hpp"

namespace tenter::app {

/// Lists the hooks on stdout, in the order that a run meets them.
void print_hooks(const Policy& policy, bool as_json);

}  // namespace tenter::app
