#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <tenter/tools/mcp.hpp>

#include "input/field.hpp"

// Readers of an editor's requests. They throw `UsageError`.
namespace tenter::app {

/// `cwd`.
std::filesystem::path folder_in(const Field& params);

/// `mcpServers`. One of a kind that Tenter did not offer to take has only its name.
std::vector<McpServerSpec> servers_in(const Field& params);

/// `prompt`, as one text. Files in `workspace` go by their relative paths.
std::string prompt_in(const Field& params, const std::filesystem::path& workspace);

}  // namespace tenter::app
