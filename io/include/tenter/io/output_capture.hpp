#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tenter {

/// Keeps the start and the end of a stream of any length, in bounded memory.
class OutputCapture {
 public:
  explicit OutputCapture(std::size_t limit) : half_{limit / 2} {}

  void append(std::string_view bytes);

  [[nodiscard]] std::size_t total() const { return total_; }

  /// What was kept, as UTF-8. A gap is marked with its size and with `advice`.
  [[nodiscard]] std::string text(std::string_view advice = {}) const;

 private:
  std::size_t half_;
  std::string kept_;
  std::size_t total_ = 0;
};

/// A sink for a process's output, which ends the process once it has written `max_total` bytes.
inline auto capture_into(OutputCapture& capture, std::size_t max_total = SIZE_MAX) {
  return [&capture, max_total](std::string_view bytes) {
    capture.append(bytes);
    return capture.total() <= max_total;
  };
}

}  // namespace tenter
