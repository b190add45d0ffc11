#pragma once

#include <functional>

#include "input/field.hpp"
#include "settings/settings.hpp"
#include "settings/settings_file.hpp"

// The keys that configure the guards. What restricts always applies, and the rest only if `admits`
// says so. `folder` is as in `SettingsFile`.

namespace tenter {

using Admits = std::function<bool(const Field&)>;

void merge_protect(const Field& list, const std::filesystem::path& folder, const Admits& admits,
                   Settings& settings);
void merge_rules(const Field& permissions, const SettingsFile& file, const Admits& admits,
                 Settings& settings);
void merge_risk_guard(const Field& field, const Admits& admits, Settings& settings);
void merge_sandbox(const Field& field, const std::filesystem::path& folder, const Admits& admits,
                   Settings& settings);

void merge_hosts(const std::optional<Field>& allowed, const std::optional<Field>& denied,
                 const Admits& admits, SandboxOptions& sandbox);

/// Whether a permission rule starts with a standard tool, one of Claude Code's, or a wildcard.
bool names_known_tool(const std::string& rule);

}  // namespace tenter
