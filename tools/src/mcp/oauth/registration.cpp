#include "mcp/oauth/registration.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "mcp/oauth/requests.hpp"
#include "text/json_text.hpp"

namespace tenter::oauth {
namespace {

constexpr std::string_view by_hand =
    "register a client there, and give its id in oauth.clientId and its port in oauth.callbackPort";

bool offers(const Discovery& found, std::string_view method) {
  return found.auth_methods.empty() || std::ranges::count(found.auth_methods, method) > 0;
}

const char* auth_method_for(const Discovery& found, bool has_secret) {
  if (!has_secret) return "none";
  return offers(found, "client_secret_basic") ? "client_secret_basic" : "client_secret_post";
}

Client configured(const McpOAuth& settings, const Discovery& found,
                  const std::optional<Login>& earlier) {
  Client client{settings.client_id, settings.client_secret};
  if (earlier && earlier->client.id == client.id) {
    // An id that is a URL names a metadata document, which is good at any authorization server.
    if (earlier->issuer != found.issuer && !client.id.starts_with("https://")) {
      throw std::runtime_error{
          fmt::format("its client is one of {}, but it now sends you to {}. If that is right, "
                      "log out first",
                      preview(earlier->issuer, 200), preview(found.issuer, 200))};
    }
    if (client.secret.empty() && earlier->issuer == found.issuer)
      client.secret = earlier->client.secret;
  }
  client.auth_method = auth_method_for(found, !client.secret.empty());
  return client;
}

}  // namespace

Task<Client> client_for(const McpOAuth& settings, const Discovery& found,
                        const std::optional<Login>& earlier, const std::string& redirect_uri,
                        const std::string& scope) {
  if (!settings.client_id.empty()) co_return configured(settings, found, earlier);
  if (found.registration_endpoint.empty()) {
    throw std::runtime_error{
        fmt::format("{} lets no client register itself; {}", preview(found.issuer, 200), by_hand)};
  }

  json::object request{
      {"client_name", "Tenter"},
      {"application_type", "native"},
      {"redirect_uris", json::array{redirect_uri}},
      {"grant_types", json::array{"authorization_code", "refresh_token"}},
      {"response_types", json::array{"code"}},
      {"token_endpoint_auth_method", auth_method_for(found, !offers(found, "none"))}};
  if (!scope.empty()) request["scope"] = scope;
  HttpHeaders headers{{"Content-Type", "application/json"}};
  const Reply reply =
      co_await post(found.registration_endpoint, json::serialize(request), std::move(headers));

  Client client{std::string{string_in(reply.body, "client_id")},
                std::string{string_in(reply.body, "client_secret")},
                std::string{string_in(reply.body, "token_endpoint_auth_method")}};
  if (!reply.ok() || client.id.empty()) {
    throw std::runtime_error{fmt::format("{} did not register Tenter ({}); {}",
                                         preview(found.issuer, 200), reply.problem(), by_hand)};
  }
  if (client.auth_method.empty() || client.secret.empty())
    client.auth_method = auth_method_for(found, !client.secret.empty());
  co_return client;
}

}  // namespace tenter::oauth
