#pragma once

#include <string>
#include <vector>

#include "input/field.hpp"
#include "settings/settings_file.hpp"

namespace tenter {

struct HookEntries {
  std::vector<ConfiguredHook> hooks;
  /// What Tenter lacks and passed over, and what looks like a slip.
  std::vector<std::string> warnings;
};

/// Reads the value of `hooks`. A malformed entry is a `UsageError` that names it.
HookEntries read_hook_entries(const Field& hooks, Dialect dialect);

/// For its program, or for its headers.
void give_environment(ConfiguredHook& hook, const std::map<std::string, std::string>& variables);

std::string_view to_string(ExternalHookSpec::Type type);

}  // namespace tenter
