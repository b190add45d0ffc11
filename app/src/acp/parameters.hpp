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

struct EditorPrompt {
  std::string text;
  /// In base64, and not yet checked.
  std::vector<std::string> images;
};

/// `prompt`, with one text. Files in `workspace` go by their relative paths.
EditorPrompt prompt_in(const Field& params, const std::filesystem::path& workspace);

}  // namespace tenter::app
