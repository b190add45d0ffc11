#pragma once

#include <string>
#include <vector>

#include <tenter/tools/mcp.hpp>

#include "mcp/oauth/challenge.hpp"

namespace tenter::oauth {

/// What a login needs to know of an MCP server and of its authorization server.
struct Discovery {
  /// The MCP server, as the `resource` parameter names it (RFC 8707).
  std::string resource;
  std::vector<std::string> resource_scopes;

  std::string issuer;
  std::string authorization_endpoint;
  std::string token_endpoint;
  /// These two may be empty.
  std::string registration_endpoint;
  std::string revocation_endpoint;
  std::vector<std::string> auth_methods;
  bool offers_offline_access = false;
  /// It names itself in each redirect (RFC 9207).
  bool sends_issuer = false;
};

/// Reads the metadata of both (RFC 9728 and 8414, or OpenID's). Throws `std::runtime_error` unless
/// they are about this server, offer PKCE, and keep tokens off the open network.
Task<Discovery> discover(const McpServerSpec& spec, const Challenge& challenge);

}  // namespace tenter::oauth
