#pragma once

#include <memory>
#include <string>
#include <vector>

#include <tenter/io/semaphore.hpp>

#include "async/background.hpp"
#include "mcp/oauth/login_file.hpp"

namespace tenter::oauth {

/// Gives the requests to one server the token of its stored login, and keeps that fresh. Its tasks
/// must be awaited shielded.
///
/// A refresh token may be good for one use, and a second use may end the whole login. So a refresh
/// runs in the background for all who wait, under the file's lock, and is never cancelled once
/// sent.
class TokenSource : public std::enable_shared_from_this<TokenSource> {
 public:
  explicit TokenSource(LoginFile file) : file_{std::move(file)} {}

  /// Empty without a login. A login is read for each request, since any process may refresh or
  /// end it. That there is none is remembered, until `has_changed` or `replacement_for` looks.
  Task<std::string> token(Deadline deadline);
  /// For a token that the server has refused. Empty if only a new login can help. Throws
  /// `std::runtime_error` if a later try could.
  Task<std::string> replacement_for(std::string refused, Deadline deadline);
  /// Whether another process has stored or removed a token.
  Task<bool> has_changed();

  [[nodiscard]] bool is_logged_in() const { return login_.has_value(); }
  /// `text` without the tokens that the server has lately been sent.
  [[nodiscard]] std::string redacted(std::string text) const;

  /// Waits until a refresh that is under way has been stored.
  Task<> close();

 private:
  [[nodiscard]] std::string access_token() const { return login_ ? login_->access_token : ""; }
  [[nodiscard]] bool can_refresh(const std::string& token) const;
  Task<> reload();
  Task<> await_refresh(std::string token, Deadline deadline);
  static Task<> refresh(std::shared_ptr<TokenSource> self, std::string token);
  Task<> trade_refresh_token(Login login);

  LoginFile file_;
  std::optional<Login> login_;
  bool has_looked_ = false;
  Semaphore reading_{1};
  std::vector<std::string> recent_tokens_;
  Background refreshes_;
  Condition refresh_ended_;
  bool is_refreshing_ = false;
  /// Why the last refresh failed, and of which token.
  std::string failure_;
  std::string failed_token_;
};

}  // namespace tenter::oauth
