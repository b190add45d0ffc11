#pragma once

#include <string_view>

namespace tenter {

/// A response's status and headers, valid during `ResponseReader::on_head`.
class ResponseHead {
 public:
  [[nodiscard]] virtual unsigned status() const = 0;
  /// Empty when absent. Letter case does not matter.
  [[nodiscard]] virtual std::string_view header(std::string_view name) const = 0;

 protected:
  ~ResponseHead() = default;
};

/// Receives a response as it arrives.
class ResponseReader {
 public:
  virtual void on_head(const ResponseHead& head) = 0;
  virtual void on_body(std::string_view bytes) = 0;
  /// Once true, the rest of the body is neither delivered nor waited for.
  [[nodiscard]] virtual bool satisfied() const = 0;

 protected:
  ~ResponseReader() = default;
};

}  // namespace tenter
