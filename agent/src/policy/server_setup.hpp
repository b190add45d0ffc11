#pragma once

#include "settings/settings.hpp"

namespace tenter {

/// The values in a server's entry that look like keys.
std::vector<std::string> secrets_in(const McpServerSpec& spec);
/// Those, and the key-like values of the variables that the settings hand to any other program.
std::vector<std::string> secrets_in(const Settings& settings);

/// For a server that runs in `folder`, with what is to be redacted.
McpOptions options_for(const McpServerSpec& spec, const Settings& settings,
                       std::filesystem::path folder);

/// With `folder` in place of `workspace_placeholder`.
McpServerSpec placed_in(McpServerSpec spec, const std::filesystem::path& folder);

}  // namespace tenter
