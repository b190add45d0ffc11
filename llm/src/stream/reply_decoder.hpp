#pragma once

#include <string_view>

#include <tenter/llm/model.hpp>

#include "http/sse.hpp"

namespace tenter {

/// One API's reading of the events of one reply. It knows nothing of sockets, and throws
/// `ModelError`.
class ReplyDecoder {
 public:
  explicit ReplyDecoder(ReplyListener& listener) : listener_{listener} {}
  virtual ~ReplyDecoder() = default;

  virtual void decode(const SseEvent& event) = 0;
  /// The stream is over: gives the reply, or throws if it was incomplete.
  virtual Reply finish() = 0;

  /// Whether the API's last event has been seen.
  [[nodiscard]] bool ended() const { return ended_; }
  /// The text and usage so far.
  [[nodiscard]] Reply partial() const {
    return {.message = {.role = Role::assistant, .text = reply_.message.text},
            .usage = reply_.usage};
  }

 protected:
  void add_text(std::string_view text) {
    if (text.empty()) return;
    reply_.message.text += text;
    listener_.on_text(text);
  }

  void add_reasoning(std::string_view text) {
    if (!text.empty()) listener_.on_reasoning(text);
  }

  /// Calls are run because they are there, whatever the server called the ending.
  Reply take_reply() {
    if (reply_.stop == StopReason::end && !reply_.message.calls.empty())
      reply_.stop = StopReason::tool_calls;
    return std::move(reply_);
  }

  [[nodiscard]] bool may_run_calls() const {
    return reply_.stop != StopReason::refusal && reply_.stop != StopReason::filtered;
  }

  Reply reply_;
  bool ended_ = false;

 private:
  ReplyListener& listener_;
};

}  // namespace tenter
