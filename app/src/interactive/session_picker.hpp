#pragma once

#include <string>

#include "commands/stored_sessions.hpp"

namespace tenter::app {

/// For a `--resume` with no id: lists the workspace's latest sessions, and gives the id of the one
/// that the person picks. With nothing to choose or nobody to ask, that is the last one. Throws
/// `UsageError` if there is none, and `Interrupted` at Ctrl-C or Ctrl-D.
std::string pick_session(StoredSessions& stored, const std::string& workspace);

}  // namespace tenter::app
