#pragma once

#include <string>
#include <string_view>

namespace tenter {

/// Cuts a stream that arrives in pieces into lines.
class LineSplitter {
 public:
  explicit LineSplitter(std::size_t max_line_bytes) : max_line_bytes_{max_line_bytes} {}

  /// Calls `on_line` with each line that `bytes` completes. Returns false once one is too long.
  template <class OnLine>
  bool feed(std::string_view bytes, OnLine on_line) {
    for (auto end = bytes.find('\n'); end != std::string_view::npos; end = bytes.find('\n')) {
      partial_ += bytes.substr(0, end);
      on_line(std::string_view{partial_});
      partial_.clear();
      bytes.remove_prefix(end + 1);
    }
    partial_ += bytes;
    return partial_.size() <= max_line_bytes_;
  }

 private:
  std::size_t max_line_bytes_;
  std::string partial_;
};

}  // namespace tenter
