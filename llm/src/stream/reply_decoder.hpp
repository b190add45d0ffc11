#pragma once

#include <string>
#include <string_view>

#include <tenter/llm/model.hpp>

#include "http/sse.hpp"
#include "stream/reply_meter.hpp"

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
    meter_.count_text(text);
    reply_.message.text += text;
    listener_.on_text(text);
  }

  void add_reasoning(std::string_view text) {
    if (text.empty()) return;
    meter_.count_text(text);
    listener_.on_reasoning(text);
  }

  /// Throws for a reason that means failure.
  void read_stop_reason(std::string_view reason);
  /// Calls are run because they are there, whatever the server called the ending. An answer needs
  /// an ending that is known to be good.
  Reply take_reply();

  [[nodiscard]] bool may_run_calls() const {
    return reply_.stop != StopReason::refusal && reply_.stop != StopReason::filtered;
  }

  Reply reply_;
  ReplyMeter meter_;
  bool ended_ = false;

 private:
  ReplyListener& listener_;
  std::string unknown_stop_;
};

}  // namespace tenter
