#pragma once

#include <string_view>

// Tenter's own secrets. Tools know them by the ends of their names, since a workspace such as the
// home folder can have any state folder in it.

namespace tenter {

/// Of each file that holds the tokens of an MCP server.
inline constexpr std::string_view login_file_extension = ".tenter-login";
/// Of the private key that signs a journal.
inline constexpr std::string_view signing_key_extension = ".tenter-key";

}  // namespace tenter
