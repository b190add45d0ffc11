#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tenter/io/json.hpp>
#include <tenter/io/task.hpp>

namespace tenter::app {

/// Gives the next piece of some bytes each time, and an empty one at their end.
using ByteSource = std::function<Task<std::string>()>;

struct Request {
  std::string method;
  /// As it was sent, with its query.
  std::string target;
  /// By their names in lower case. The values of a repeated one are joined by commas.
  std::map<std::string, std::string, std::less<>> headers;
  /// As nginx sends by default. It knows no chunks, and needs no `Host`.
  bool is_http_1_0 = false;
  std::string peer;
  /// As in `HttpLimits`.
  std::size_t max_body_bytes = 0;
  /// Nothing of the body is kept until this is called, once. Throws `HttpError`.
  std::function<Task<std::string>(std::uint64_t max_bytes)> read_body;
  /// The same in pieces, for a body of any size. Past `max_bytes` the source throws 413: at once,
  /// if the length was announced. It must not outlive the request.
  std::function<ByteSource(std::uint64_t max_bytes)> stream_body;

  [[nodiscard]] std::optional<std::string_view> header(std::string_view name) const {
    const auto found = headers.find(name);
    if (found == headers.end()) return std::nullopt;
    return found->second;
  }
};

/// A body that is sent as it comes.
class BodyStream {
 public:
  virtual ~BodyStream() = default;
  /// Empty at the end. If it throws, the connection is broken off, so that the client can tell.
  virtual Task<std::string> next() = 0;
  /// The client has gone, so `next` should end soon.
  virtual void close() = 0;
  /// False if only the whole is of use, as with a file.
  [[nodiscard]] virtual bool may_end_anywhere() const { return true; }
};

struct Response {
  int status = 200;
  std::string_view content_type;
  std::string body;
  /// Their values are the server's own, never a client's.
  std::vector<std::pair<std::string_view, std::string>> headers;
  std::shared_ptr<BodyStream> stream;
  /// Of the stream, if that is known.
  std::optional<std::uint64_t> length;
};

/// The message names the cause and the remedy.
class HttpError : public std::runtime_error {
 public:
  HttpError(int http_status, const std::string& message, std::chrono::seconds wait = {},
            std::string_view error_code = {})
      : runtime_error{message}, status{http_status}, retry_after{wait}, code{error_code} {}

  int status;
  std::chrono::seconds retry_after;
  /// A constant. Empty: the usual one for the status.
  std::string_view code;
};

Response json_response(const json::value& body, int status = 200);
Response error_response(const HttpError& error);

/// The status line and the headers.
std::string head_of(const Response& response, bool keeps_alive, bool in_chunks = false);

}  // namespace tenter::app
