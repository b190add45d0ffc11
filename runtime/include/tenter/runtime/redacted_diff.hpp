#pragma once

#include <string>
#include <string_view>

namespace tenter {

class HookManager;

// Diffs as a console may show them. Unless `hooks` redact secrets, these change nothing.

/// For an edit that is proposed for `file`. Of a file of secrets, the present values are left out.
std::string redacted_hunks(std::string_view hunks, std::string_view file, const HookManager& hooks);

/// For a patch in git's form. Of a file of secrets, all values are left out.
std::string redacted_patch(std::string_view patch, const HookManager& hooks);

}  // namespace tenter
