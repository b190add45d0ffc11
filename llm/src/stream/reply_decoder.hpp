#pragma once

#include <cstddef>

#include <tenter/llm/model.hpp>

#include "http/sse.hpp"

namespace tenter {

inline constexpr std::size_t max_calls_per_reply = 1024;

/// One API's reading of its events. It knows nothing of sockets, and throws `ModelError`.
class ReplyDecoder {
 public:
  virtual void decode(const SseEvent& event) = 0;
  /// Whether the API's last event has been seen.
  [[nodiscard]] virtual bool ended() const = 0;
  /// The stream is over: gives the reply, or throws if it was incomplete.
  virtual Reply finish() = 0;
  /// The text and usage so far.
  [[nodiscard]] virtual Reply partial() const = 0;

 protected:
  ~ReplyDecoder() = default;
};

}  // namespace tenter
