#pragma once

#include <sys/types.h>

#include <set>
#include <string_view>

// These read /proc, and block.

namespace tenter {

/// The members of a session, and their descendants in other sessions.
std::set<pid_t> family_of(pid_t leader);

/// The group alone is not enough: `timeout` and `set -m` start new groups in the same session.
void kill_session(pid_t leader);

/// Kills the processes that were started with `entry` (`NAME=value`, or its start) in their
/// environment, with their sessions, and waits until they have gone. Spares our own session.
/// Returns whether they have.
bool kill_marked(std::string_view entry);

}  // namespace tenter
