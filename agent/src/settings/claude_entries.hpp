#pragma once

#include "settings/guard_entries.hpp"

// What Claude Code's files hold beside hooks and permission rules.

namespace tenter {

/// Merges `disabledMcpjsonServers`, and `env`, which needs trust because it can make a hook run any
/// code. One warning names the keys that Tenter does not apply.
void merge_claude_keys(const Field& root, const SettingsFile& file, const Admits& admits,
                       Settings& settings);

/// For the user's own settings of Claude Code, which were not written with Tenter in mind: merges
/// `env` and what restricts, and names the rest in one warning.
void apply_users_claude_file(const SettingsFile& file, Settings& settings);

}  // namespace tenter
