#include "mcp/oauth/token_source.hpp"

#include <algorithm>

#include <boost/algorithm/string/replace.hpp>

#include <tenter/io/cancellation.hpp>
#include <tenter/io/text.hpp>
#include <tenter/tools/redaction.hpp>

#include "async/uncancellable.hpp"
#include "log/log.hpp"
#include "mcp/oauth/token_endpoint.hpp"
#include "text/exception_text.hpp"

namespace tenter::oauth {
namespace {

constexpr std::size_t max_recent_tokens = 8;

}  // namespace

Task<std::string> TokenSource::token(Deadline deadline) {
  if (login_ || !has_looked_) co_await reload();
  const std::string stored = access_token();
  // After a failure the old token serves for as long as the server takes it.
  if (login_ && is_expiring(*login_) && can_refresh(stored) && stored != failed_token_)
    co_await await_refresh(stored, deadline);
  co_return access_token();
}

Task<std::string> TokenSource::replacement_for(std::string refused, Deadline deadline) {
  co_await reload();
  if (can_refresh(refused)) co_await await_refresh(refused, deadline);
  if (access_token() != refused) co_return access_token();
  if (!can_refresh(refused)) co_return std::string{};
  if (is_refreshing_) throw std::runtime_error{"its login is slow to refresh; try again later"};
  if (failure_.empty()) co_return std::string{};  // The refresh gave the same token again.
  throw std::runtime_error{"its login could not be refreshed: " + failure_};
}

Task<bool> TokenSource::has_changed() {
  const std::string before = access_token();
  co_await reload();
  co_return access_token() != before;
}

std::string TokenSource::redacted(std::string text) const {
  std::vector<std::string> secrets = recent_tokens_;
  // As some servers write them in JSON.
  for (const std::string& token : recent_tokens_) {
    if (token.find('/') != std::string::npos)
      secrets.push_back(boost::replace_all_copy(token, "/", "\\/"));
  }
  return with_markers_for(worth_redacting(std::move(secrets)), std::move(text));
}

Task<> TokenSource::close() {
  return refreshes_.finish(Clock::now());
}

bool TokenSource::can_refresh(const std::string& token) const {
  return login_ && login_->access_token == token && !login_->refresh_token.empty();
}

Task<> TokenSource::reload() {
  // One at a time, or a slow reading could put an old token in the place of a newer one.
  const Semaphore::Permit turn = co_await reading_.acquire();
  login_ = co_await file_.load();
  has_looked_ = true;
  if (!login_ || std::ranges::count(recent_tokens_, login_->access_token) > 0) co_return;
  if (recent_tokens_.size() == max_recent_tokens) recent_tokens_.erase(recent_tokens_.begin());
  recent_tokens_.push_back(login_->access_token);
}

Task<> TokenSource::await_refresh(std::string token, Deadline deadline) {
  const auto executor = co_await asio::this_coro::executor;
  const auto caller = co_await asio::this_coro::cancellation_state;
  if (!is_cancelled(caller) && !std::exchange(is_refreshing_, true))
    refreshes_.spawn(executor, refresh(shared_from_this(), std::move(token)));
  while (is_refreshing_ && Clock::now() < deadline && !is_cancelled(caller))
    co_await refresh_ended_.wait(deadline);
  if (is_cancelled(caller)) throw_cancelled();
}

Task<> TokenSource::refresh(std::shared_ptr<TokenSource> self, std::string token) {
  self->failure_.clear();
  try {
    const Descriptor lock = co_await interruptible(self->file_.lock());
    // Whoever held the lock may have done it.
    co_await self->reload();
    if (self->login_ && self->can_refresh(token))
      co_await uncancellable(self->trade_refresh_token(*self->login_));
  } catch (...) {
    self->failure_ = current_exception_text();
    self->failed_token_ = std::move(token);
  }
  self->is_refreshing_ = false;
  self->refresh_ended_.notify_all();
}

Task<> TokenSource::trade_refresh_token(Login login) {
  Parameters grant{{"grant_type", "refresh_token"}, {"refresh_token", login.refresh_token}};
  try {
    co_await fetch_tokens(login, std::move(grant));
  } catch (const GrantRefused& refusal) {
    log_warning("the login to {} has ended: {}", printable_line(login.resource),
                printable_line(refusal.what()));
    login.refresh_token.clear();
  }
  co_await file_.save(login);
  co_await reload();
}

}  // namespace tenter::oauth
