#pragma once

#include "chat/call_assembler.hpp"
#include "stream/delta_pattern.hpp"
#include "stream/reply_decoder.hpp"

namespace tenter {

/// Reads the events of one Chat Completions reply.
class ChatDecoder final : public ReplyDecoder {
 public:
  using ReplyDecoder::ReplyDecoder;

  void decode(const SseEvent& event) override;
  Reply finish() override;

 private:
  /// The one field in which an event brings something.
  enum class Field : std::uint8_t { content, reasoning, reasoning_content, arguments };

  void learn(std::string_view event, JsonView delta);
  void add_usual(std::string_view text);
  void read_delta(JsonView delta);
  void read_reasoning(JsonView delta);
  void read_finish_reason(JsonView choice);

  void keep_runnable_calls();

  CallAssembler calls_{meter_};
  DeltaPattern usual_event_;
  std::optional<std::int64_t> usual_call_;
  Field usual_field_ = Field::content;
  bool has_finish_reason_ = false;
};

}  // namespace tenter
