#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "server/http/message.hpp"

namespace tenter::app::anthropic {

/// Reads a `multipart/form-data` body (RFC 7578) as it arrives. Throws `std::invalid_argument` for
/// one that is malformed or cut short.
class MultipartReader {
 public:
  struct Part {
    std::string name;
    std::string filename;
    std::string content_type;
  };

  MultipartReader(std::string_view content_type, ByteSource body);

  /// Skips what is left of the present part. Nothing after the last.
  [[nodiscard]] Task<std::optional<Part>> next_part();
  /// The next piece of the present part. Empty at its end.
  [[nodiscard]] Task<std::string> read();

 private:
  Task<> fill();

  ByteSource body_;
  std::string delimiter_;
  /// With this, the first boundary looks like the others.
  std::string unread_ = "\r\n";
};

}  // namespace tenter::app::anthropic
