#pragma once

#include <tenter/tools/invocation.hpp>

namespace tenter {

/// What a call of `write_file` or `patch_file` would do. Nothing for another tool, for an edit that
/// does not apply, and for a file above 1 MiB. Blocks.
std::optional<FileEdit> proposed_edit(const Invocation& call);

/// As the hunks of a unified diff.
std::string diff_of(const FileEdit& edit);

}  // namespace tenter
