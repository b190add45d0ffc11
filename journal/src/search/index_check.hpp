#pragma once

#include <map>

#include "store/sql_store.hpp"

// No signature covers the index. These make a session's index again from its verified records, and
// compare the stored one with that. Both are safe while sessions run and others index or search.

namespace tenter {

/// Says what is wrong, if the session's index could hide a call from a search. Damage to the
/// records is not its concern.
Task<std::string> index_damage(SqlStore& store, std::string session);

struct ReindexReport {
  std::size_t sessions = 0;
  /// Their index did not match their records.
  std::size_t corrected = 0;
  /// These cannot be indexed, so a search reads them whole. By id, each with the reason.
  std::map<std::string, std::string> damaged;
};

/// Replaces each session's index, unless that is complete and right. A session that was marked as
/// suspect, and is intact again, loses the mark.
Task<ReindexReport> reindex(Journal journal);

}  // namespace tenter
