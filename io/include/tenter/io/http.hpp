#pragma once

#include <filesystem>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tenter/io/json.hpp>
#include <tenter/io/task.hpp>

namespace tenter {

using HttpHeaders = std::vector<std::pair<std::string, std::string>>;

/// A request that got no complete or usable response.
class HttpError : public std::runtime_error {
 public:
  enum class Kind { transient, permanent };

  HttpError(Kind kind, const std::string& message) : runtime_error{message}, kind_{kind} {}

  /// Whether the same request could succeed later.
  [[nodiscard]] bool transient() const { return kind_ == Kind::transient; }

 private:
  Kind kind_;
};

struct HttpResponse {
  unsigned status = 0;
  std::string body;

  /// Whether the status is 2xx.
  [[nodiscard]] bool ok() const { return status / 100 == 2; }
  /// The body, parsed. Throws `HttpError` unless the response is `ok` and its body is JSON.
  [[nodiscard]] json::value parsed() const;
};

struct HttpClientOptions {
  /// For every request, such as `Authorization`.
  HttpHeaders headers;
  /// For connecting, and again for the whole of a response.
  Duration timeout = std::chrono::seconds{30};
  /// A longer body is an `HttpError`.
  std::size_t max_response_bytes = std::size_t{8} << 20U;
  /// Certificates to trust, in PEM. Empty: the system's.
  std::filesystem::path ca_file;
};

/// Talks JSON to one HTTP or HTTPS service, for the coroutines of one thread. It keeps connections
/// open, verifies certificates, obeys the proxy variables, and follows no redirect. Copies share
/// their connections, and a request keeps all that it needs alive.
///
/// Any status is a response. A request that gets none throws `HttpError`. A cancelled one closes
/// its connection and throws `boost::system::system_error`; the server may have acted on it.
class HttpClient {
 public:
  /// Blocks to load certificates. Throws `std::invalid_argument` for an unusable URL, header, proxy
  /// or certificate file.
  explicit HttpClient(std::string_view url, HttpClientOptions options = {});

  /// `path`, such as `/v1/check?tool=x`, is added to the URL's. It must be percent-encoded.
  [[nodiscard]] Task<HttpResponse> get(std::string path = {}) const;
  [[nodiscard]] Task<HttpResponse> post(std::string path, const json::value& body) const;
  /// For any other method or body. Only a `GET` is ever sent twice, if an idle connection was dead.
  [[nodiscard]] Task<HttpResponse> send(std::string method, std::string path, std::string body,
                                        HttpHeaders headers = {}) const;

 private:
  struct Service;
  std::shared_ptr<Service> service_;
};

/// `text` as one segment of a path, or one value of a query.
std::string percent_encoded(std::string_view text);

}  // namespace tenter
