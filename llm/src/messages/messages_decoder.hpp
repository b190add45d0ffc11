#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "stream/delta_pattern.hpp"
#include "stream/reply_decoder.hpp"
#include "text/json_view.hpp"

namespace tenter {

bool is_thinking(const json::object& block);

/// Reads the events of one Messages reply. Its `provider_data` lists the `blocks` to send back,
/// where a `tool_use` lacks what its `ToolCall` holds.
class MessagesDecoder final : public ReplyDecoder {
 public:
  using ReplyDecoder::ReplyDecoder;

  void decode(const SseEvent& event) override;
  Reply finish() override;

 private:
  struct Block {
    json::object content;
    /// From the deltas. Looking them up in `content` for each would cost as much as reading it.
    std::optional<std::string> text;
    std::optional<std::string> thinking;
    std::string input;
    bool closed = false;
  };

  /// What a delta adds to.
  enum class Field : std::uint8_t { text, thinking, input };

  void read_usage(JsonView usage);
  void open_block(std::int64_t index, JsonView content);
  /// `event` is learnt from, unless it is empty.
  void read_delta(Block& block, JsonView delta, std::string_view event);
  void add_piece(Block& block, Field field, std::string_view piece);
  bool complete(Block& block);
  bool take_call(Block& block);

  std::map<std::int64_t, Block> blocks_;
  std::int64_t uncached_tokens_ = 0;
  DeltaPattern usual_event_;
  Block* usual_block_ = nullptr;
  Field usual_field_ = Field::text;
};

}  // namespace tenter
