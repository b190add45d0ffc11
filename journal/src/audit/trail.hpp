#pragma once

#include <span>

#include "store/store.hpp"

namespace tenter {

class CallFilter;

/// Folds a session's records into one entry for each call.
AuditTrail build_trail(const std::string& session, const StoredSession& stored,
                       const AuditFilter& filter);

/// An entry, with what orders it among others.
struct PlacedCall {
  AuditEntry entry;
  WallTime time;
  /// The number of the session that made it, which is 0 for the root; and its place in its reply.
  int child = 0;
  std::size_t index = 0;
};

/// Some or all of a session's records, in their order.
struct TrailExcerpt {
  std::span<const Record> records;
  /// The step of each reply among them. Empty if no reply is left out.
  std::span<const int> reply_steps;
  std::filesystem::path workspace;
  /// The session's run has died, so its open calls will not end.
  bool is_abandoned = false;
};

SessionSummary summary_of(const StoredSession& stored);
TrailExcerpt whole_trail(const StoredSession& stored, const SessionSummary& summary);

/// The same fold. A call is as in the whole trail, if the excerpt has all the records of its step,
/// and the replies and intents that started its session.
std::vector<PlacedCall> fold_calls(const std::string& session, const TrailExcerpt& excerpt,
                                   const CallFilter& filter);

}  // namespace tenter
