#pragma once

#include "mcp/oauth/discovery.hpp"
#include "mcp/oauth/login_file.hpp"

namespace tenter::oauth {

/// The client that `settings` name, or else one that is registered now (RFC 7591). `earlier` is the
/// stored login, if there is one. Throws `std::runtime_error`.
Task<Client> client_for(const McpOAuth& settings, const Discovery& found,
                        const std::optional<Login>& earlier, const std::string& redirect_uri,
                        const std::string& scope);

}  // namespace tenter::oauth
