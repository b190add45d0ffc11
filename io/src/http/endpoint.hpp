#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <tenter/io/http.hpp>
#include <tenter/io/task.hpp>

#include "http/response.hpp"
#include "http/url.hpp"

namespace tenter {

/// A way to a server that has been checked.
struct HttpRoute {
  /// The only ones that are dialled. They are the proxy's, if there is one.
  std::vector<std::string> addresses;
  std::optional<Url> proxy;
};

struct HttpEndpointOptions {
  Url url;
  HttpHeaders headers;
  std::filesystem::path ca_file;
  Duration connect_timeout = std::chrono::seconds{30};
  /// The longest silence while a response is awaited or read.
  Duration idle_timeout = std::chrono::minutes{5};
  /// Ends a response that trickles on for ever.
  Duration total_timeout = std::chrono::hours{1};
  /// In place of a look-up, and of the environment's proxy.
  std::optional<HttpRoute> route;
};

struct HttpRequest {
  std::string_view method = "POST";
  /// Its parts are sent as one, and are not copied.
  std::span<const std::string_view> body;
  /// Beside the endpoint's.
  std::span<const HttpHeaders::value_type> headers;
  /// If shorter than the endpoint's `total_timeout`.
  Duration timeout = Duration::max();
  /// It may be sent again where a connection that had been idle ends without a word.
  bool may_repeat = true;
  /// Set once a server may have seen it.
  bool* was_sent = nullptr;
  /// In place of the URL's own.
  std::string_view path;
};

/// One URL to send requests to, over pooled connections and through the environment's proxy.
class HttpEndpoint {
 public:
  /// Throws `std::invalid_argument` for an unusable header, proxy or certificate file.
  explicit HttpEndpoint(HttpEndpointOptions options);
  ~HttpEndpoint();

  /// Streams the response to `reader`. Throws `HttpError`, or `std::invalid_argument` for an
  /// unusable header. A cancellation closes the connection.
  Task<> send(HttpRequest request, ResponseReader& reader);
  /// Otherwise only the next request does.
  void close_stale_connections();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace tenter
