#pragma once

#include <tenter/runtime/snapshots.hpp>

#include "session/session.hpp"

namespace tenter {

/// Must be awaited shielded: once it has begun to restore files, it finishes.
Task<UndoReport> undo_session(Snapshots snapshots, Session& session, UndoOptions options);

}  // namespace tenter
