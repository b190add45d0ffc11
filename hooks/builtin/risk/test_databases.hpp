#pragma once

#include "risk/call_facts.hpp"

namespace tenter::risk {

/// Whether the command runs in a framework's test environment, and the project gives that a
/// database of its own. The environment's name alone says nothing: most frameworks then fall back
/// on the usual settings.
bool uses_test_database(const shell::Command& command, const CallFacts& facts);

}  // namespace tenter::risk
