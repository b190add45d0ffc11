#pragma once

#include <optional>
#include <string>
#include <vector>

#include <tenter/tools/workspace.hpp>

namespace tenter {

/// What one call would do, as its tool declares it. Guards judge this rather than the tool's name,
/// so they cover tools that they have never heard of. `Effects{}` declares none.
struct Effects {
  std::vector<ResolvedPath> reads;
  std::vector<ResolvedPath> writes;
  /// Shell commands. Tenter works out what they would run and touch.
  std::vector<std::string> commands;
  /// The call may do more than is listed.
  bool unknown = false;
  /// The commands run in a `Sandbox`.
  bool sandboxed = false;
  /// Where they start. Absent: in the session's workspace, or else the current directory.
  std::optional<ResolvedPath> directory;
  /// They can change nothing but the workspace, `/tmp` and caches, unless a connection is allowed.
  bool isolated = false;
  /// They cannot reach the repository around the workspace.
  bool strict = false;
  /// They go on after the call, and so write to the real files.
  bool background = false;
  /// What it fetches. Rules for hosts apply to these, and `risk_guard` looks for secrets in them.
  std::vector<std::string> urls;

  [[nodiscard]] bool may_write() const { return unknown || !writes.empty() || !commands.empty(); }
};

/// A file's bytes around a call of `write_file` or `patch_file`. UTF-16 is given as UTF-8.
struct FileEdit {
  std::string before;
  std::string after;
  bool creates_file = false;
};

}  // namespace tenter
