#pragma once

#include <tenter/journal/journal.hpp>

namespace tenter {

/// Lists stored sessions a page at a time, with those of one workspace together and the oldest of
/// them first. Deleted ones are left out, and a journal in memory has none.
class SessionsByWorkspace {
 public:
  struct Entry {
    std::string session_id;
    std::string workspace;
  };

  /// An empty `workspace` stands for all. It takes the sessions that were active `since`.
  SessionsByWorkspace(Journal journal, const std::filesystem::path& workspace, WallTime since)
      : journal_{std::move(journal)},
        is_for_one_{!workspace.empty()},
        workspace_{workspace},
        since_{since} {}

  /// Empty at the end.
  Task<std::vector<Entry>> next();

 private:
  Journal journal_;
  bool is_for_one_;
  /// With `key_`, the last that was listed.
  std::string workspace_;
  std::int64_t key_ = 0;
  WallTime since_;
};

}  // namespace tenter
