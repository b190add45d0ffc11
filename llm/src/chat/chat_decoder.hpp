#pragma once

#include "chat/call_assembler.hpp"
#include "stream/reply_decoder.hpp"

namespace tenter {

/// Reads the events of one Chat Completions reply.
class ChatDecoder final : public ReplyDecoder {
 public:
  using ReplyDecoder::ReplyDecoder;

  void decode(const SseEvent& event) override;
  Reply finish() override;

 private:
  void read_delta(const json::object& delta);
  void read_content_parts(const json::array& parts);
  void read_reasoning(const json::object& delta);
  void read_finish_reason(std::string_view reason);

  void keep_runnable_calls();

  CallAssembler calls_;
  bool has_finish_reason_ = false;
};

}  // namespace tenter
