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

/// Work that belongs right around the tool's own, after any wait for approval.
class ToolWrapper {
 public:
  virtual ~ToolWrapper() = default;

  /// If it throws, the tool does not run.
  virtual Task<> before_tool() = 0;
  /// Runs however the tool ended, and is never cancelled. Gives a note for the model, or nothing.
  virtual Task<std::string> after_tool() = 0;
};

/// For a `before_tool` hook that is a `guard`, as `hide_files` is.
void wrap_tool(const Invocation& call, std::unique_ptr<ToolWrapper> wrapper);

/// Whether all that the file at this real path holds comes from the session's own calls. Blocks.
bool was_created_by_session(const Invocation& call, const std::string& path);

}  // namespace tenter
