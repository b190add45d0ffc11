#pragma once

#include <string_view>

namespace tenter {

/// Ends the name of each file that holds the tokens of an MCP server. File tools know them by it,
/// since a workspace such as the home folder can have any state folder in it.
inline constexpr std::string_view login_file_extension = ".tenter-login";

}  // namespace tenter
