#include "mcp/oauth/authorization.hpp"

#include <algorithm>

#include <boost/algorithm/hex.hpp>
#include <fmt/ranges.h>

#include <tenter/io/random.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>

#include "mcp/oauth/registration.hpp"
#include "mcp/oauth/token_endpoint.hpp"
#include "text/digest.hpp"

namespace tenter::oauth {
namespace {

constexpr std::string_view offline_access = "offline_access";

std::string scope_for(const McpOAuth& settings, const Authorization::Request& request,
                      const Discovery& found, const std::optional<Login>& earlier) {
  std::vector<std::string> scopes;
  const auto add = [&](std::string_view words) {
    while (!words.empty()) {
      const std::string_view word = take_field(words, " ");
      if (!word.empty() && std::ranges::count(scopes, word) == 0) scopes.emplace_back(word);
    }
  };
  add(settings.scopes);
  if (scopes.empty()) add(request.challenge.scope);
  if (scopes.empty()) std::ranges::for_each(found.resource_scopes, add);
  if (!request.more_scopes.empty() && earlier && earlier->issuer == found.issuer)
    add(earlier->scope);
  add(request.more_scopes);
  // Alone, it would take the place of the scopes that a server grants by default.
  if (found.offers_offline_access && !scopes.empty()) add(offline_access);
  return fmt::to_string(fmt::join(scopes, " "));
}

std::string code_challenge(const std::string& verifier) {
  std::string text = base64(boost::algorithm::unhex(sha256({verifier})));
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  std::erase(text, '=');
  return text;
}

std::string value_in(const Redirect& redirect, std::string_view name) {
  const auto found = redirect.find(name);
  return found == redirect.end() ? std::string{} : found->second;
}

}  // namespace

Authorization::Authorization(LoginFile file)
    : file_{std::move(file)}, state_{random_id(32)}, verifier_{random_id(64)} {}

Task<Authorization> Authorization::begin(McpServerSpec spec, LoginFile file, Request request) {
  Authorization flow{std::move(file)};
  flow.redirect_uri_ = request.redirect_uri;
  flow.found_ = co_await discover(spec, request.challenge);
  const Discovery& found = flow.found_;
  const std::optional<Login> earlier = co_await flow.file_.load();
  flow.login_ = {.issuer = found.issuer,
                 .token_endpoint = found.token_endpoint,
                 .revocation_endpoint = found.revocation_endpoint,
                 .resource = found.resource,
                 .scope = scope_for(spec.oauth, request, found, earlier)};
  flow.login_.client =
      co_await client_for(spec.oauth, found, earlier, request.redirect_uri, flow.login_.scope);
  co_return flow;
}

std::string Authorization::url() const {
  // OpenID Connect gives a refresh token only with the user's express consent.
  const bool needs_consent = login_.scope.find(offline_access) != std::string::npos;
  const std::string& endpoint = found_.authorization_endpoint;
  return endpoint + (endpoint.find('?') == std::string::npos ? '?' : '&') +
         encoded({{"response_type", "code"},
                  {"client_id", login_.client.id},
                  {"redirect_uri", redirect_uri_},
                  {"state", state_},
                  {"code_challenge", code_challenge(verifier_)},
                  {"code_challenge_method", "S256"},
                  {"resource", login_.resource},
                  {"scope", login_.scope},
                  {"prompt", needs_consent ? "consent" : ""}});
}

bool Authorization::is_answered_by(const Redirect& redirect) const {
  return value_in(redirect, "state") == state_;
}

Task<> Authorization::finish(Redirect redirect) {
  // Nothing else in another server's answer may be used, or even shown.
  if ((found_.sends_issuer || redirect.contains("iss")) &&
      value_in(redirect, "iss") != found_.issuer) {
    throw std::runtime_error{
        fmt::format("the answer does not come from its authorization server, {}; tell its operator",
                    preview(found_.issuer, 200))};
  }
  const std::string code = value_in(redirect, "code");
  if (redirect.contains("error") || code.empty()) {
    const std::string said =
        value_in(redirect, "error") + ' ' + value_in(redirect, "error_description");
    throw std::runtime_error{fmt::format(
        "access was not granted ({}); try again",
        trimmed(said).empty() ? "the answer has no code" : preview(trimmed(said), 300))};
  }
  Parameters grant{{"grant_type", "authorization_code"},
                   {"code", code},
                   {"redirect_uri", redirect_uri_},
                   {"code_verifier", verifier_}};
  co_await fetch_tokens(login_, std::move(grant));
  const Descriptor lock = co_await file_.lock();
  co_await file_.save(login_);
}

}  // namespace tenter::oauth
