#pragma once

#include "store/store.hpp"

namespace tenter {

/// Folds a session's records into one entry for each call.
AuditTrail build_trail(const std::string& session, const StoredSession& stored,
                       const AuditFilter& filter);

/// For people: `skip`, or of a shadow hook `would skip [shadow]`.
std::string verdict_text(const HookTrace& hook);
/// What a call is about: its command, its path or the like, or else all of its arguments.
std::string main_argument(const json::object& args);

}  // namespace tenter
