#pragma once

#include "chat/call_assembler.hpp"
#include "stream/reply_decoder.hpp"

namespace tenter {

/// Reads the events of one Chat Completions reply.
class ChatDecoder final : public ReplyDecoder {
 public:
  explicit ChatDecoder(ReplyListener& listener) : listener_{listener} {}

  void decode(const SseEvent& event) override;
  [[nodiscard]] bool ended() const override { return ended_; }
  Reply finish() override;
  [[nodiscard]] Reply partial() const override;

 private:
  void read_usage(const json::object& usage);
  void read_delta(const json::object& delta);
  void read_content_parts(const json::array& parts);
  void read_reasoning(const json::object& delta);
  void read_finish_reason(std::string_view reason);
  void add_text(std::string_view text);
  void keep_runnable_calls();

  ReplyListener& listener_;
  Reply reply_;
  CallAssembler calls_;
  bool has_finish_reason_ = false;
  bool ended_ = false;
};

}  // namespace tenter
