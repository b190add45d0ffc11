#pragma once

#include "chat/call_assembler.hpp"
#include "chat/delta_pattern.hpp"
#include "stream/reply_decoder.hpp"

namespace tenter {

/// Reads the events of one Chat Completions reply.
class ChatDecoder final : public ReplyDecoder {
 public:
  using ReplyDecoder::ReplyDecoder;

  void decode(const SseEvent& event) override;
  Reply finish() override;

 private:
  void read_delta(JsonView delta);
  void read_reasoning(JsonView delta);
  void read_finish_reason(JsonView choice);

  void keep_runnable_calls();

  CallAssembler calls_{meter_};
  DeltaPattern usual_event_;
  bool has_finish_reason_ = false;
};

}  // namespace tenter
