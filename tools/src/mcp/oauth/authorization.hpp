#pragma once

#include <map>
#include <string>

#include "mcp/oauth/discovery.hpp"
#include "mcp/oauth/login_file.hpp"

namespace tenter::oauth {

/// The decoded query with which the browser comes back.
using Redirect = std::map<std::string, std::string, std::less<>>;

/// One login, by the authorization code flow with PKCE. Its tasks throw `std::runtime_error`, with
/// a message that speaks of the MCP server as "it".
class Authorization {
 public:
  struct Request {
    Challenge challenge;
    std::string redirect_uri;
    /// Separated by spaces. They are asked for beside those of the stored login.
    std::string more_scopes;
  };

  /// Finds the authorization server, and registers with it.
  static Task<Authorization> begin(McpServerSpec spec, LoginFile file, Request request);

  /// The page at which the user logs in.
  [[nodiscard]] std::string url() const;
  /// Whether `redirect` has this login's `state`. Any page can send a browser to the listener.
  [[nodiscard]] bool is_answered_by(const Redirect& redirect) const;
  /// Trades the code for tokens, and stores them.
  [[nodiscard]] Task<> finish(Redirect redirect);

 private:
  explicit Authorization(LoginFile file);

  LoginFile file_;
  Discovery found_;
  Login login_;
  std::string redirect_uri_;
  std::string state_;
  std::string verifier_;
};

}  // namespace tenter::oauth
