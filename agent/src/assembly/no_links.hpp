#pragma once

#include <filesystem>
#include <string_view>

#include <tenter/tools/mcp.hpp>

// A tenant's MCP server can write to the folder that holds the tenant's workspaces. If it put a
// symlink in the place of one, Tenter would follow that out of the tenant's files. So it starts
// through the command's own program, which has the kernel deny it that.
namespace tenter {

/// As the first argument, this makes that program a launcher of the rest.
inline constexpr std::string_view no_links_flag = "--launch-without-symlinks";

/// `launcher` must be visible inside the sandbox. Throws `UsageError` if it is needed, and empty.
McpServerSpec launched_without_links(McpServerSpec spec, const std::filesystem::path& launcher);

/// Becomes `command`, which starts in `/`, and can then make or move a symlink only in its caches.
/// Throws if it cannot.
[[noreturn]] void launch_without_links(char** command);

}  // namespace tenter
