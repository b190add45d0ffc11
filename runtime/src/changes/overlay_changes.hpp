#pragma once

#include <set>

#include "core/change_stage.hpp"
#include "snapshots/placement.hpp"

namespace tenter {

/// What the upper folders of a command's overlays hold.
struct OverlayChanges {
  FileChanges changes;
  /// Those of their paths that someone else changed while the command ran.
  std::set<std::string> conflicts;
  /// Those that belong to a database which another process has open.
  std::set<std::string> live_databases;
  /// Those that have other hard links, which an overlay leaves as they were.
  std::vector<std::string> hard_links;

  // These are no changes, but programs would miss them. Their paths are absolute.
  /// Files with the same bytes and another time.
  std::vector<std::string> touched;
  /// Git indexes that stage the same as before.
  std::vector<std::string> refreshed;
};

/// The index of a command's repository as the command found it.
struct StartingIndex {
  std::string path;
  /// Git replaces the file and never writes to it, so the descriptor keeps this version.
  Descriptor file;
};

/// The command started at `started`, on the real-time clock. Blocks.
OverlayChanges read_overlays(Store& store, std::span<const Overlay> overlays, const Drafts& drafts,
                             std::int64_t started, const StartingIndex& index);

/// Whether it is a SQLite database that some process has open, or a journal of one. Blocks.
bool is_live_database(const std::string& file);

}  // namespace tenter
