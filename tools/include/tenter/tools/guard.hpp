#pragma once

#include <functional>
#include <memory>

#include <tenter/io/task.hpp>
#include <tenter/tools/invocation.hpp>

namespace tenter {

/// Files that `search` and `list_files` must leave out.
struct HiddenFiles {
  /// Gets an absolute path.
  std::function<bool(const std::filesystem::path&)> matches;
  /// Completes "Some files are left out, because …".
  std::string reason;
  /// Their names may be shown.
  bool content_only = false;
};

/// For a `before_tool` hook. A rewritten call starts without any, so mark the hook as a `guard`.
void hide_files(const Invocation& call, HiddenFiles files);

/// For a `before_tool` guard that also judges, in `before_apply`, the settings and git's hooks and
/// config. On an overlay the call may then write them. Otherwise the sandbox keeps them read-only.
void open_control_files(const Invocation& call);

/// For a `before_tool` guard: if the call's changes come from a scan, that also covers these files
/// and folders outside the workspace. They are absolute, and free of symlinks.
void also_scan(const Invocation& call, std::vector<std::filesystem::path> paths);

/// For a `before_tool` guard: a background command that the call starts cannot change the files
/// that `matches` picks. That gets absolute paths, off the loop, and can outlast the guard. It
/// is asked about a dependency or build folder only if `pattern` names that.
void freeze_files(const Invocation& call, std::string pattern,
                  std::function<bool(const std::filesystem::path&)> matches);

/// Whether the call's commands will run on an overlay, so that `before_apply` sees all that they do
/// to the workspace before any of it is real.
bool runs_on_overlay(const Invocation& call);

/// Whether the model has read or written the file at this real path.
bool was_seen_by_session(const Invocation& call, const std::string& path);

/// Whether all that the file at this real path holds comes from the session's own calls. Blocks.
bool was_created_by_session(const Invocation& call, const std::string& path);

}  // namespace tenter
