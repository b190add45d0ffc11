#include <algorithm>
#include <cctype>

#include <fmt/format.h>

#include <tenter/io/cancellation.hpp>
#include <tenter/io/http.hpp>
#include <tenter/io/text.hpp>

#include "http/endpoint.hpp"
#include "http/whole_response.hpp"

namespace tenter {

namespace {

using Kind = HttpError::Kind;

bool is_visible_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c > ' ' && c < '\x7F'; });
}

}  // namespace

struct HttpClient::Service {
  Service(const Url& url, HttpClientOptions options)
      : base{url.path},
        query{url.query},
        max_response_bytes{options.max_response_bytes},
        endpoint{{without_query(url), std::move(options.headers), std::move(options.ca_file),
                  options.timeout, options.timeout, options.timeout}} {}

  static Url without_query(Url url) {
    url.query.clear();
    return url;
  }

  [[nodiscard]] std::string target_for(std::string_view path) const {
    std::string target = base;
    if (target.ends_with('/') && path.starts_with('/')) target.pop_back();
    if (!target.ends_with('/') && path.find_first_of("/?") != 0 && !path.empty()) target += '/';
    target += path;
    if (!target.starts_with('/')) target.insert(0, "/");
    if (!query.empty()) target += (path.find('?') == std::string_view::npos ? '?' : '&') + query;
    return target;
  }

  static Task<HttpResponse> send(std::shared_ptr<Service> service, std::string method,
                                 std::string path, std::string body, HttpHeaders headers) {
    if (method.empty() || !is_visible_ascii(method) || !is_visible_ascii(path))
      throw std::invalid_argument{"a method or path holds what HTTP forbids; use percent_encoded"};
    const std::string target = service->target_for(path);
    const std::string_view content = body;
    const bool is_get = method == "GET";
    const HttpRequest request{.method = method,
                              .body = {&content, is_get && body.empty() ? 0U : 1U},
                              .headers = headers,
                              .may_repeat = is_get,
                              .path = target};
    WholeResponse response{service->max_response_bytes};
    const auto caller = co_await asio::this_coro::cancellation_state;
    try {
      co_await service->endpoint.send(request, response);
    } catch (const HttpError&) {
      if (is_cancelled(caller)) throw_cancelled();  // The connection broke because of that.
      throw;
    }
    if (response.satisfied()) {
      throw HttpError{Kind::permanent,
                      fmt::format("the response is longer than {} bytes; raise max_response_bytes",
                                  service->max_response_bytes)};
    }
    co_return HttpResponse{response.status, std::move(response.body)};
  }

  std::string base;
  std::string query;
  std::size_t max_response_bytes;
  HttpEndpoint endpoint;
};

json::value HttpResponse::parsed() const {
  if (!ok()) {
    throw HttpError{status == 429 || status / 100 == 5 ? Kind::transient : Kind::permanent,
                    fmt::format("HTTP {}: {}", status, preview(body, 200))};
  }
  boost::system::error_code error;
  json::value value = json::parse(body, error);
  if (error) throw HttpError{Kind::permanent, "the response is not JSON: " + preview(body, 200)};
  return value;
}

HttpClient::HttpClient(std::string_view url, HttpClientOptions options)
    : service_{std::make_shared<Service>(Url::parse(url, "the URL"), std::move(options))} {}

Task<HttpResponse> HttpClient::get(std::string path) const {
  return send("GET", std::move(path), {});
}

Task<HttpResponse> HttpClient::post(std::string path, const json::value& body) const {
  return send("POST", std::move(path), json::serialize(body),
              {{"Content-Type", "application/json"}});
}

Task<HttpResponse> HttpClient::send(std::string method, std::string path, std::string body,
                                    HttpHeaders headers) const {
  return interruptible(Service::send(service_, std::move(method), std::move(path), std::move(body),
                                     std::move(headers)));
}

std::string percent_encoded(std::string_view text) {
  std::string encoded;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    const bool is_plain =
        (byte < 0x80 && std::isalnum(byte) != 0) || c == '-' || c == '_' || c == '.' || c == '~';
    encoded += is_plain ? std::string{c} : fmt::format("%{:02X}", byte);
  }
  return encoded;
}

}  // namespace tenter
