#pragma once

#include "store/store.hpp"

namespace tenter {

/// Folds a session's records into one entry for each call.
AuditTrail build_trail(const std::string& session, const StoredSession& stored,
                       const AuditFilter& filter);

}  // namespace tenter
