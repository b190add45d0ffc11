#pragma once

#include <tenter/tools/invocation.hpp>

namespace tenter {

/// What a call of `write_file` or `patch_file` would change, as the hunks of a unified diff. Empty
/// for another tool, for a patch that does not apply, and for a file above 1 MiB. Blocks.
std::string proposed_diff(const Invocation& call);

}  // namespace tenter
