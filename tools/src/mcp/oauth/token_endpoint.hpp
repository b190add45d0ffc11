#pragma once

#include <stdexcept>

#include "mcp/oauth/login_file.hpp"
#include "mcp/oauth/requests.hpp"

namespace tenter::oauth {

/// The authorization server will never take that code or refresh token.
class GrantRefused : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

/// Trades `grant` for tokens, and puts those into `login`. Throws `GrantRefused`, or another
/// `std::runtime_error` if a later try could succeed.
Task<> fetch_tokens(Login& login, Parameters grant);

/// Asks the authorization server to forget the login, if it offers that (RFC 7009). Throws.
Task<> revoke(const Login& login);

[[nodiscard]] bool is_expiring(const Login& login);

}  // namespace tenter::oauth
