#include "mcp/oauth/discovery.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include <tenter/io/text.hpp>

#include "http/proxy.hpp"
#include "http/url.hpp"
#include "mcp/oauth/requests.hpp"
#include "text/json_text.hpp"

namespace tenter::oauth {
namespace {

using Strings = std::vector<std::string>;

std::string origin_of(const Url& url) {
  return (url.secure ? "https://" : "http://") + url.authority();
}

std::string_view without_last_slash(std::string_view text) {
  return text.ends_with('/') ? text.substr(0, text.size() - 1) : text;
}

std::string well_known(const Url& url, std::string_view name) {
  return fmt::format("{}/.well-known/{}{}", origin_of(url), name, without_last_slash(url.path));
}

/// For a URL that metadata names. A server elsewhere cannot direct Tenter to a port of this
/// machine, and none can have the browser open anything but a page.
std::string checked(std::string_view text, std::string_view what, const Url& server) {
  const Url url = Url::parse(text, what);
  if (is_loopback(url.host) ? is_loopback(server.host) : url.secure) return std::string{text};
  throw std::runtime_error{fmt::format("{} is {}, but must be {}; tell the server's operator", what,
                                       preview(text, 200),
                                       is_loopback(url.host) ? "off this machine" : "on https")};
}

/// The first of the documents at `urls` that has `key`.
Task<std::optional<json::object>> first_with(std::string_view key, const Strings& urls) {
  for (const std::string& url : urls) {
    Reply reply = co_await get(url);
    if (reply.ok() && reply.body.contains(key)) co_return std::move(reply.body);
  }
  co_return std::nullopt;
}

Strings resource_metadata_urls(const Url& server, const Challenge& challenge) {
  if (!challenge.resource_metadata.empty())
    return {checked(challenge.resource_metadata, "its resource_metadata", server)};
  Strings urls{well_known(server, "oauth-protected-resource")};
  if (server.path.size() > 1)
    urls.push_back(origin_of(server) + "/.well-known/oauth-protected-resource");
  return urls;
}

Strings issuer_metadata_urls(const Url& issuer) {
  Strings urls{well_known(issuer, "oauth-authorization-server"),
               well_known(issuer, "openid-configuration")};
  if (issuer.path.size() > 1) {
    urls.push_back(fmt::format("{}{}/.well-known/openid-configuration", origin_of(issuer),
                               without_last_slash(issuer.path)));
  }
  return urls;
}

/// Otherwise a server could have Tenter fetch, and hand over, a token that is good for another.
void require_own_resource(std::string_view resource, const Url& server) {
  const Url url = Url::parse(resource, "the resource in its metadata");
  if (origin_of(url) == origin_of(server) &&
      (server.path + '/').starts_with(fmt::format("{}/", without_last_slash(url.path))))
    return;
  throw std::runtime_error{fmt::format(
      "it asks for a token for another server, {}; if you meant that one, make it the url",
      preview(resource, 200))};
}

/// Gives the issuer that the MCP server names. One of 2025-03-26 has no metadata, and is its own.
Task<std::string> read_resource(const Url& server, const Challenge& challenge, Discovery& found) {
  found.resource = origin_of(server) + (server.path == "/" ? "" : server.path);
  const Strings urls = resource_metadata_urls(server, challenge);
  const auto metadata = co_await first_with("resource", urls);
  if (!metadata) co_return origin_of(server);
  found.resource = string_in(*metadata, "resource");
  require_own_resource(found.resource, server);
  found.resource_scopes = strings_in(*metadata, "scopes_supported");
  const Strings issuers = strings_in(*metadata, "authorization_servers");
  co_return issuers.empty() ? origin_of(server) : issuers.front();
}

void read_issuer(const json::object& metadata, const Url& server, Discovery& found) {
  const auto lists = [&](std::string_view key, std::string_view word) {
    return std::ranges::count(strings_in(metadata, key), word) > 0;
  };
  const auto endpoint = [&](std::string_view key) {
    return checked(string_in(metadata, key), fmt::format("its {}", key), server);
  };
  const auto optional_endpoint = [&](std::string_view key) {
    return string_in(metadata, key).empty() ? std::string{} : endpoint(key);
  };
  if (!lists("code_challenge_methods_supported", "S256")) {
    throw std::runtime_error{
        "its authorization server does not offer PKCE with S256, without which a login can be "
        "stolen; give the server a token in a header"};
  }
  found.issuer = string_in(metadata, "issuer");
  found.authorization_endpoint = endpoint("authorization_endpoint");
  found.token_endpoint = endpoint("token_endpoint");
  found.registration_endpoint = optional_endpoint("registration_endpoint");
  found.revocation_endpoint = optional_endpoint("revocation_endpoint");
  found.auth_methods = strings_in(metadata, "token_endpoint_auth_methods_supported");
  found.offers_offline_access = lists("scopes_supported", "offline_access");
  found.sends_issuer = flag_in(metadata, "authorization_response_iss_parameter_supported");
}

}  // namespace

Task<Discovery> discover(const McpServerSpec& spec, const Challenge& challenge) {
  const Url server = Url::parse(spec.url, "its url");
  if (!server.secure && !is_loopback(server.host))
    throw std::runtime_error{"its token would cross the network in the clear; give an https url"};

  Discovery found;
  const std::string issuer = co_await read_resource(server, challenge, found);
  const bool is_given = !spec.oauth.metadata_url.empty();
  const std::string_view what = is_given ? "its authServerMetadataUrl" : "its authorization server";
  const std::string start = checked(is_given ? spec.oauth.metadata_url : issuer, what, server);
  const Strings urls = is_given ? Strings{start} : issuer_metadata_urls(Url::parse(start, what));
  const auto metadata = co_await first_with("issuer", urls);
  if (!metadata) {
    throw std::runtime_error{
        fmt::format("no OAuth metadata was found at {}. If it is elsewhere, name it in "
                    "oauth.authServerMetadataUrl; else give the server a token in a header",
                    fmt::join(urls, " or "))};
  }
  // With or without a last slash, the metadata has the same address.
  const std::string_view named = string_in(*metadata, "issuer");
  if (!is_given && without_last_slash(named) != without_last_slash(issuer)) {
    throw std::runtime_error{
        fmt::format("the metadata of {} names another issuer, {}. If you trust that, name its "
                    "metadata in oauth.authServerMetadataUrl",
                    preview(issuer, 200), preview(named, 200))};
  }
  read_issuer(*metadata, server, found);
  co_return found;
}

}  // namespace tenter::oauth
