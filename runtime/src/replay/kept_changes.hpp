#pragma once

#include "replay/past_calls.hpp"
#include "replay/stage_checks.hpp"
#include "snapshots/store.hpp"
#include "snapshots/store_files.hpp"

namespace tenter {

/// The changes of one session's calls, as the snapshots have kept them. It only reads, and needs no
/// lock.
class KeptChanges {
 public:
  KeptChanges(const Store& store, std::string session);

  struct Found {
    ChangesToJudge list;
    /// A file whose old or new bytes are no longer kept; or nothing.
    std::string lost_file;
  };
  /// Nothing if they were not kept. Each list is given once. Blocks.
  std::optional<Found> take(const Author& author, const PastChanges& past);

 private:
  struct History;
  std::shared_ptr<History> history_;
};

}  // namespace tenter
