#pragma once

#include <tenter/io/files.hpp>
#include <tenter/io/task.hpp>
#include <tenter/tools/invocation.hpp>

#include "protection/kept_file.hpp"

// Tells what git did in the course of its work from what a command did to a protected file.

namespace tenter {

/// By `file_clock_now`.
using FileTime = std::int64_t;

/// Blocks.
bool changed_since(const std::filesystem::path& path, FileTime time);

/// How a call's commands use git.
struct GitUse {
  bool checks_out = false;
  /// It could make git's content of a file that it has changed itself.
  bool stores = false;
  /// Nothing else in it can change a file.
  bool only_checks_out = false;
  /// The branches and commits that it would switch to.
  std::vector<std::string> destinations;
};

GitUse git_use_of(const Invocation& call);

/// Those under `root`, which no ignore rule hides from git.
Task<std::vector<std::filesystem::path>> tracked_files(std::filesystem::path root);

/// A settings file that a switch would have to change; or nothing. Git would go on without it, and
/// leave a change behind that blocks the way back.
Task<std::string> settings_in_the_way(std::filesystem::path root, GitUse use);

struct FileDifference {
  std::filesystem::path path;
  const KeptFile* before;
  KeptFile now;
};

/// Leaves only the differences that no checkout explains. If git cannot tell, all stay.
Task<> drop_checkouts(std::vector<FileDifference>& differences, GitUse use, FileTime started);

/// Whether a control file changed only as git changes it by itself: a branch's upstream, a new
/// repository's config, or the removal of the whole repository. Blocks.
bool is_gits_own_change(const std::filesystem::path& path, const KeptFile& before,
                        const KeptFile& now);

}  // namespace tenter
