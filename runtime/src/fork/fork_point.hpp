#pragma once

#include <map>
#include <set>
#include <span>

#include "fork/path_map.hpp"
#include "records/record.hpp"

namespace tenter {

/// Spans of time that do not overlap.
struct Spans {
  [[nodiscard]] bool contain(std::int64_t time) const {
    const auto next = ends.upper_bound(time);
    return next != ends.begin() && time <= std::prev(next)->second;
  }

  /// By their starts.
  std::map<std::int64_t, std::int64_t> ends;
};

/// Where a session is forked, and what its records say of that moment.
struct ForkPoint {
  /// Throws `std::invalid_argument` unless the session has stood just before `to_step`.
  ForkPoint(std::string session_id, std::span<const Record> records, std::optional<int> to_step);

  /// Adds those of a session in the same workspace to `calls`.
  void add_calls(std::span<const Record> records);

  std::string session;
  int step = 0;
  /// How many records come before it.
  std::size_t length = 0;
  /// When that step's reply came, or else now. Like all times here, as files have them.
  std::int64_t time = 0;
  /// When the session was created, and when its first reply came.
  std::int64_t opened = 0;
  std::int64_t began = 0;
  /// The steps from there on that changed files.
  std::set<int> writing_steps;
  /// The files that the session had read or written by then.
  std::set<std::string> seen_files;
  /// Of the calls that may have written. One can set a file's time and not change it.
  Spans calls;
};

/// The original's records up to `point`, as the fork has them, and one that says so.
std::vector<Record> records_of_fork(std::vector<Record> records, const ForkPoint& point,
                                    const PathMap& paths, std::vector<std::string> notes);

inline std::int64_t file_time_of(WallTime time) {
  return time.time_since_epoch() / std::chrono::nanoseconds{1};
}

}  // namespace tenter
