#pragma once

#include <set>

#include <tenter/tools/invocation.hpp>

#include "core/seen_files.hpp"

// Tells a session's own changes to files from those of others, so that `write_file` never replaces
// a change that the model has not seen. These do nothing for a call outside a session, and all but
// `may_change_seen_files` block.

namespace tenter {

/// One read of a file. Make it before the file is opened, so that a save meanwhile counts as
/// unseen.
class TrackedRead {
 public:
  TrackedRead(const Invocation& call, const ResolvedPath& path);

  /// The model gets the lines from `first` up to the one before `next`.
  void shows_part(std::int64_t first, std::int64_t next) const;
  void shows_rest(std::int64_t first = 1) const { shows_part(first, 0); }

 private:
  const Invocation& call_;
  SeenFile file_;
};

/// A person is asked about the call, and answers for the files as they are now.
void track_approval(const Invocation& call);

/// Throws, with advice for the model, if someone else has changed the file since it was seen.
void require_no_unseen_change(const Invocation& call, const ResolvedPath& path);

bool may_change_seen_files(const Invocation& call);

/// For just before the tool runs: the files whose next change will count as the call's own.
std::vector<SeenFile> track_before_call(const Invocation& call);

/// For just after a tool that is known to have changed only the `own` files of the workspace, which
/// are given by their real paths. Any other change to one of `before` is someone else's.
void track_others_changes(const Invocation& call, std::vector<SeenFile>& before,
                          const std::set<std::string>& own);

/// For after the tool and its `after_tool` hooks, such as a formatter. The model gets `result`.
void track_after_call(const Invocation& call, const std::vector<SeenFile>& before, bool succeeded,
                      std::string_view result);

}  // namespace tenter
