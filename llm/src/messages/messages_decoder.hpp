#pragma once

#include <cstdint>
#include <map>
#include <string>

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
    std::string input;
    bool closed = false;
  };

  void read_usage(JsonView usage);
  void open_block(std::int64_t index, JsonView content);
  void read_delta(Block& block, JsonView delta);
  bool complete(Block& block);
  bool take_call(Block& block);

  std::map<std::int64_t, Block> blocks_;
  std::int64_t uncached_tokens_ = 0;
};

}  // namespace tenter
