#include "server/api.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/predicate.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <boost/url/parse.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tenter/io/text.hpp>

#include "log/log.hpp"
#include "server/anthropic/protocol.hpp"
#include "server/json_log.hpp"
#include "server/services/request_body.hpp"

namespace tenter::app {
namespace {

namespace urls = boost::urls;
using namespace std::chrono_literals;

/// What stands for the placeholders of a route's path, still encoded.
struct Match {
  std::string_view id;
  std::string_view item;
};

std::optional<Match> match(std::string_view pattern, std::string_view path) {
  Match found;
  for (auto start = pattern.find('{'); start != std::string_view::npos; start = pattern.find('{')) {
    if (!path.starts_with(pattern.substr(0, start))) return std::nullopt;
    path.remove_prefix(start);
    const std::string_view name = pattern.substr(start, pattern.find('}') + 1 - start);
    const std::string_view value = name == "{path}" ? path : path.substr(0, path.find('/'));
    if (value.empty()) return std::nullopt;
    (name == "{id}" ? found.id : found.item) = value;
    path.remove_prefix(value.size());
    pattern.remove_prefix(start + name.size());
  }
  return path == pattern ? std::optional{found} : std::nullopt;
}

/// A misspelt filter must not give an unfiltered list.
void require_known(std::string_view parameter, const Route& route) {
  const auto fits = [&](std::string_view name) {
    return name.ends_with('*') ? parameter.starts_with(name.substr(0, name.size() - 1))
                               : parameter == name;
  };
  if (std::ranges::any_of(route.query, fits)) return;
  throw std::invalid_argument{
      route.query.empty() ? "this route takes no parameters; remove the query"
                          : fmt::format("unknown parameter \"{}\"; the parameters here are {}",
                                        preview(parameter), fmt::join(route.query, ", "))};
}

bool is_for_anthropic(const Request& request) {
  return request.target.starts_with(anthropic::path_prefix);
}

Response refusal_of(const Request& request, const HttpError& error) {
  return is_for_anthropic(request) ? anthropic::error_response(error) : error_response(error);
}

void read_query(Call& call, const urls::url_view& url, const Route& route) {
  for (const auto& parameter : url.params()) {
    if (parameter.key.empty()) continue;
    require_known(parameter.key, route);
    std::string& value = call.query[parameter.key];
    value = parameter.key.ends_with("[]") ? fmt::format("{},{}", value, parameter.value)
                                          : parameter.value;
  }
}

void require_role(const Key& key, const Route& route) {
  if (std::ranges::any_of(route.roles, [&](Role role) { return key.roles.contains(role); })) return;
  throw HttpError{403, fmt::format("this needs a key with the role {}; ask the operator for one",
                                   to_string(*route.roles.begin()))};
}

/// What the operator's machine says of itself goes to the log, and not to a tenant.
HttpError current_failure() {
  try {
    throw;
  } catch (const HttpError& error) {
    return error;
  } catch (const HostError& error) {
    constexpr std::array statuses{404, 409, 429, 503};
    return {statuses.at(static_cast<std::size_t>(error.kind)), error.what(), error.retry_after,
            error.code};
  } catch (const std::invalid_argument& error) {
    return {400, error.what()};
  } catch (const JournalError& error) {
    if (error.kind == JournalError::Kind::busy) return {409, error.what(), {}, "session_busy"};
    if (error.kind != JournalError::Kind::unusable) return {404, error.what()};
    log_error("{}", error.what());
    return {503, "the journal cannot be used just now; the server's log says why", 5s};
  } catch (const std::system_error& error) {
    log_error("{}", error.what());
    return {503, error.code().message() + " on the server; its log says more", 5s};
  } catch (const std::exception& error) {
    log_error("{}", error.what());
    return {500, "the request failed; the server's log says why"};
  }
}

}  // namespace

Api::Api(Services services, const std::string& own_name,
         const std::vector<std::string>& other_names)
    : services_{std::move(services)}, names_{"localhost", boost::to_lower_copy(own_name)} {
  for (const std::string& name : other_names) {
    const auto authority = urls::parse_authority(name);
    if (!authority || authority->host().empty())
      throw std::invalid_argument{"--allow-host takes a name alone, such as agents.example.com"};
    names_.insert(boost::to_lower_copy(authority->host()));
  }
}

Task<Response> Api::handle(const Request& request) {
  const auto start = std::chrono::steady_clock::now();
  Call call{services_, request};
  const Route* route = nullptr;
  Response response;
  try {
    response = co_await dispatch(call, route);
  } catch (const std::exception&) {
    response = refusal_of(request, current_failure());
  }

  const std::string name = route ? fmt::format("{} {}", route->method, route->path) : "none";
  services_.metrics.count_request(name, response.status);
  if (route && route->path == "/healthz") co_return response;
  // Only what has been recognised: a URL may hold a key that was put in the wrong place.
  json::object fields{{"route", name},
                      {"status", response.status},
                      {"duration_ms", (std::chrono::steady_clock::now() - start) / 1ms},
                      {"peer", request.peer}};
  if (!call.id.empty() && response.status < 400) fields["id"] = call.id;
  if (call.key) fields.insert({{"tenant", call.key->tenant}, {"key_name", call.key->name}});
  log_fields("request", std::move(fields));
  co_return response;
}

Task<Response> Api::dispatch(Call& call, const Route*& route) {
  const Request& request = call.request;
  check_origin(request);
  const auto url = urls::parse_origin_form(request.target);
  if (!url) throw HttpError{400, "the request's target is not a valid path and query"};

  std::vector<std::string_view> methods;
  for (const Route& candidate : routes()) {
    const auto found = match(candidate.path, url->encoded_path());
    if (!found) continue;
    methods.push_back(candidate.method);
    if (candidate.method != (request.method == "HEAD" ? "GET" : request.method)) continue;
    route = &candidate;
    call.id = found->id;
    call.item = urls::pct_string_view{found->item}.decode();
  }
  if (!route || !route->roles.empty()) call.key = authenticate(request);
  if (is_for_anthropic(request)) {
    if (methods.empty()) throw anthropic::unknown_route(url->encoded_path());
    if (request.header("anthropic-workspace-id"))
      anthropic::refuse("workspace_id", "leave it out, as the key names the tenant");
  }
  if (methods.empty()) throw HttpError{404, "there is no such route; see /openapi.json"};
  if (!route) {
    const std::string allowed = fmt::format("{}", fmt::join(methods, ", "));
    Response response = refusal_of(request, {405, "this route takes only " + allowed});
    response.headers.emplace_back("Allow", allowed);
    co_return response;
  }

  if (call.key) require_role(*call.key, *route);
  read_query(call, *url, *route);
  if (route->method == "POST" && !route->takes_bytes)
    call.body = co_await read_json(request, route->takes_images);
  co_return co_await route->handler(call);
}

/// A page elsewhere could point a name of its own at this server, or have a browser post to it.
void Api::check_origin(const Request& request) const {
  const std::string_view host =
      request.header("host").value_or(request.is_http_1_0 ? "localhost" : "");
  const auto authority = urls::parse_authority(host);
  if (host.empty() || !authority) throw HttpError{400, "the request needs one valid Host header"};
  if (authority->host_type() == urls::host_type::name &&
      !names_.contains(boost::to_lower_copy(authority->host()))) {
    throw HttpError{403, "this server does not answer to that Host; name it with --allow-host"};
  }
  const auto origin = request.header("origin");
  if (!origin) return;
  for (const char* scheme : {"http://", "https://"}) {
    if (boost::iequals(*origin, scheme + std::string{host})) return;
  }
  throw HttpError{403, "requests from another Origin are refused; call the API from a server"};
}

Key Api::authenticate(const Request& request) const {
  constexpr std::string_view scheme = "Bearer ";
  const std::string_view given = request.header("authorization").value_or("");
  if (boost::istarts_with(given, scheme)) {
    const std::string secret = boost::trim_copy(std::string{given.substr(scheme.size())});
    if (auto key = services_.keys.find(secret)) return std::move(*key);
  }
  if (is_for_anthropic(request)) {
    const std::string_view secret = request.header("x-api-key").value_or("");
    if (auto key = services_.keys.find(secret); key && !secret.empty()) return std::move(*key);
    throw HttpError{401, "the key is missing or wrong; send a Tenter key as x-api-key"};
  }
  throw HttpError{401, "the key is missing or wrong; send it as Authorization: Bearer KEY"};
}

}  // namespace tenter::app
