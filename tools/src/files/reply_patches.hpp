#pragma once

#include <tenter/tools/invocation.hpp>

#include "files/patch.hpp"

// A model writes all the calls of a reply before it has any result. So its second patch of a file
// expects what the first one wrote, and not what a formatter then made of that. These block.

namespace tenter {

/// Applies a call of `patch_file` to `text`, its file's. Where a formatter of the same reply has
/// changed what the patch matches, it starts from the text as it was before that. Throws as
/// `apply_patch` does.
PatchedText apply_patch_of(const Invocation& call, std::string_view text, std::size_t max_bytes);

/// For after the `after_tool` hooks of a call that succeeded, if its reply has more calls.
void track_formatting(const Invocation& call);

}  // namespace tenter
