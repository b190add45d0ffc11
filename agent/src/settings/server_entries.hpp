#pragma once

#include "input/field.hpp"
#include "settings/settings_file.hpp"

// The entries of `mcpServers`. These throw `UsageError`.
namespace tenter {

/// Nothing for one that is disabled. In `.mcp.json` a mistake only becomes its `problem`.
std::optional<ConfiguredServer> read_server_entry(const Field& entry, std::string name,
                                                  const SettingsFile& file,
                                                  std::vector<std::string>& warnings);

void add_server(const Field& entry, ConfiguredServer server, Settings& settings);

}  // namespace tenter
