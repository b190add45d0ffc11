#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <tenter/io/task.hpp>

#include "http/http_error.hpp"
#include "http/response.hpp"
#include "http/url.hpp"

namespace tenter {

struct HttpEndpointOptions {
  Url url;
  std::vector<std::pair<std::string, std::string>> headers;
  std::filesystem::path ca_file;
  Duration connect_timeout = std::chrono::seconds{30};
  /// The longest silence while a response is awaited or read.
  Duration idle_timeout = std::chrono::minutes{5};
  /// Ends a response that trickles on for ever.
  Duration total_timeout = std::chrono::hours{1};
};

/// One URL to POST to, over pooled connections and through the environment's proxy.
class HttpEndpoint {
 public:
  /// Throws `std::invalid_argument` for an unusable header, proxy or certificate file.
  explicit HttpEndpoint(HttpEndpointOptions options);
  ~HttpEndpoint();

  /// Sends the parts of `body` as one, without copying them, and streams the response to `reader`.
  /// Throws `HttpError`; a cancellation closes the connection.
  Task<> post(std::span<const std::string_view> body, ResponseReader& reader);
  /// Otherwise only the next request does.
  void close_stale_connections();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace tenter
