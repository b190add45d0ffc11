#include "mcp/oauth/token_endpoint.hpp"

#include <algorithm>
#include <charconv>

#include "text/digest.hpp"
#include "text/json_text.hpp"

namespace tenter::oauth {
namespace {

constexpr std::int64_t refresh_margin_seconds = 60;
constexpr std::int64_t max_lifetime_seconds = std::int64_t{1} << 32U;

std::int64_t seconds_now() {
  return std::chrono::system_clock::to_time_t(std::chrono::system_clock::now());
}

Task<Reply> post_as(const Client& client, std::string url, Parameters form) {
  HttpHeaders headers{{"Content-Type", "application/x-www-form-urlencoded"}};
  if (client.auth_method == "client_secret_basic") {
    const std::string pair = percent_encoded(client.id) + ':' + percent_encoded(client.secret);
    headers.emplace_back("Authorization", "Basic " + base64(pair));
  } else {
    form.emplace_back("client_id", client.id);
  }
  if (client.auth_method == "client_secret_post") form.emplace_back("client_secret", client.secret);
  return post(std::move(url), encoded(form), std::move(headers));
}

std::string problem_of(const Reply& reply, const Login& login) {
  return reply.problem({login.client.secret, login.access_token, login.refresh_token});
}

bool is_final(const Reply& reply) {
  const std::string_view error = string_in(reply.body, "error");
  return reply.status < 500 && reply.status != 429 && !error.empty() && error != "server_error" &&
         error != "temporarily_unavailable";
}

std::int64_t refresh_time_in(const json::object& tokens) {
  std::int64_t lifetime = integer_in(tokens, "expires_in").value_or(0);
  // Some servers put the number in quotes.
  const std::string_view text = string_in(tokens, "expires_in");
  std::from_chars(text.begin(), text.end(), lifetime);
  if (lifetime <= 0 || lifetime > max_lifetime_seconds) return 0;
  return seconds_now() + lifetime - std::min(refresh_margin_seconds, lifetime / 2);
}

}  // namespace

Task<> fetch_tokens(Login& login, Parameters grant) {
  grant.emplace_back("resource", login.resource);
  const Reply reply = co_await post_as(login.client, login.token_endpoint, std::move(grant));
  if (!reply.ok()) {
    const std::string message =
        "its authorization server gave no token (" + problem_of(reply, login) + ')';
    if (is_final(reply)) throw GrantRefused{message};
    throw std::runtime_error{message + "; try again later"};
  }
  const std::string_view token = string_in(reply.body, "access_token");
  if (token.empty() || !std::ranges::all_of(token, [](char c) { return c > ' ' && c < '\x7F'; })) {
    throw std::runtime_error{
        "its authorization server gave no token that fits in a header; tell its operator"};
  }
  login.access_token = token;
  login.refresh_at = refresh_time_in(reply.body);
  // A server that does not rotate its refresh tokens gives no new one.
  if (const std::string_view next = string_in(reply.body, "refresh_token"); !next.empty())
    login.refresh_token = next;
}

Task<> revoke(const Login& login) {
  if (login.revocation_endpoint.empty()) co_return;
  // Revoking a refresh token should end its access tokens too, but not every server sees to that.
  const Parameters tokens{{"refresh_token", login.refresh_token},
                          {"access_token", login.access_token}};
  bool is_first = true;
  for (const auto& [type, token] : tokens) {
    if (token.empty()) continue;
    Parameters form{{"token", token}, {"token_type_hint", std::string{type}}};
    const Reply reply = co_await post_as(login.client, login.revocation_endpoint, std::move(form));
    if (std::exchange(is_first, false) && !reply.ok())
      throw std::runtime_error{problem_of(reply, login)};
  }
}

bool is_expiring(const Login& login) {
  return login.refresh_at != 0 && seconds_now() >= login.refresh_at;
}

}  // namespace tenter::oauth
