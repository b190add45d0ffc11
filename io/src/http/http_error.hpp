#pragma once

#include <stdexcept>
#include <string>

namespace tenter {

/// A request that got no complete response.
class HttpError : public std::runtime_error {
 public:
  enum class Kind { transient, permanent };

  HttpError(Kind kind, const std::string& message) : runtime_error{message}, kind_{kind} {}

  /// Whether the same request could succeed later.
  [[nodiscard]] bool transient() const { return kind_ == Kind::transient; }

 private:
  Kind kind_;
};

}  // namespace tenter
