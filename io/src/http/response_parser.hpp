#pragma once

#include <memory>
#include <string_view>

#include "http/response.hpp"

namespace tenter {

/// Parses one HTTP/1.1 response, without a socket.
class ResponseParser {
 public:
  /// The answer to a HEAD request has no body, whatever its head declares.
  explicit ResponseParser(ResponseReader& reader, bool has_no_body = false);
  ~ResponseParser();

  /// Takes all of `bytes`. Throws `HttpError` if they are not HTTP.
  void feed(std::string_view bytes);

  /// The peer has closed the connection, which completes a body of undeclared length.
  void feed_end();

  [[nodiscard]] bool done() const;
  /// Whether the connection can carry another request.
  [[nodiscard]] bool reusable() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace tenter
