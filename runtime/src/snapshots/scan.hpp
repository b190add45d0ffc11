#pragma once

#include <span>

#include <tenter/io/files.hpp>

#include "snapshots/store_files.hpp"

namespace tenter {

struct ScanRequest {
  std::filesystem::path workspace;
  /// What git lists.
  std::span<const std::string> listed;
  /// Paths to cover from now on, though they are ignored or not there yet.
  std::span<const std::string> pins;
  std::span<const std::string> excluded;
};

struct Scan {
  std::vector<Manifest::Entry> entries;
  /// The entries whose files git has yet to save.
  std::vector<std::size_t> unsaved;
  /// For each entry, on the clock of `file_clock_now`.
  struct Times {
    std::int64_t born;
    std::int64_t changed;
  };
  std::vector<Times> times;
};

/// Looks at every path that is covered. If `previous` is open, that includes all of its own, so
/// a file does not seem deleted because a call had it ignored. Blocks.
Scan scan_workspace(const ScanRequest& request, const Manifest& previous);

/// What changed since the open manifest `before`. What was written after `until` is late.
std::vector<FileChange> changes_between(const Manifest& before, const Scan& after,
                                        std::int64_t until);

}  // namespace tenter
