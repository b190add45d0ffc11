#pragma once

#include "proxy/destination.hpp"

namespace tenter {

/// Such as `example.com`, `*.example.org`, `localhost:5432` or `[fd00::1]:80`.
class HostPattern {
 public:
  /// Throws `std::invalid_argument`, saying how to write it.
  explicit HostPattern(std::string_view text);
  explicit HostPattern(Destination exactly);

  /// `localhost`, `127.0.0.1` and `::1` are one host.
  [[nodiscard]] bool matches(const Destination& destination) const;
  /// The same, but not by a wildcard.
  [[nodiscard]] bool names(const Destination& destination) const;

  [[nodiscard]] const std::string& text() const { return text_; }
  /// If it names one port of this machine's loopback.
  [[nodiscard]] std::optional<Destination> local_port() const;

 private:
  std::string text_;
  /// Its port is 0 for any.
  Destination pattern_;
};

}  // namespace tenter
