#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tenter {

/// An `http` or `https` URL, taken apart.
struct Url {
  bool secure = false;
  /// In lower case; an IPv6 address has no brackets.
  std::string host;
  std::uint16_t port = 0;
  /// Percent-encoded, like `query`.
  std::string path;
  std::string query;
  /// A `Basic` authorization value, if the URL names a user.
  std::string credentials;

  /// Throws `std::invalid_argument`, which speaks of the URL as `what` and never quotes a password.
  static Url parse(std::string_view text, std::string_view what);

  [[nodiscard]] std::string host_and_port() const;
  /// As the `Host` header has it: without a default port.
  [[nodiscard]] std::string authority() const;
  [[nodiscard]] std::string target() const;
};

}  // namespace tenter
