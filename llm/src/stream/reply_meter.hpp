#pragma once

#include <cstddef>
#include <string_view>

#include <tenter/io/json.hpp>

namespace tenter {

/// Bounds the memory and the time that one reply can take. It throws a permanent `ModelError`.
class ReplyMeter {
 public:
  /// A reply is copied several times on its way to the journal, the tools and the next request.
  /// The longest that a model writes has about 1.5 MiB.
  static constexpr std::size_t max_bytes = std::size_t{8} << 20U;

  void count_text(std::string_view text) {
    bytes_ += text.size();
    if (bytes_ > usual_bytes) count_escapes(text);
  }
  void count_value(const json::value& value);
  /// Gives `object`, which is about to be kept.
  json::object counted(json::object object);
  /// For JSON text that has been counted, and will be parsed.
  void count_values_in(std::string_view text);

  /// For going over what has arrived once more, in bytes or their like.
  void count_work(std::size_t amount);

 private:
  static constexpr std::size_t usual_bytes = std::size_t{1} << 20U;

  void count_escapes(std::string_view text);
  void count_bytes(std::size_t bytes);

  std::size_t bytes_ = 0;
  std::size_t work_ = 0;
};

[[noreturn]] void throw_too_large();

}  // namespace tenter
