#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "stream/delta_pattern.hpp"
#include "stream/reply_decoder.hpp"
#include "text/json_view.hpp"

namespace tenter {

/// Reads the events of one Responses reply. Its `provider_data` lists the `items` to send back,
/// where a `function_call` lacks what its `ToolCall` holds.
class ResponsesDecoder final : public ReplyDecoder {
 public:
  using ReplyDecoder::ReplyDecoder;

  void decode(const SseEvent& event) override;
  Reply finish() override;

 private:
  struct Item {
    json::object content;
    /// A message's text or a call's arguments, from the deltas.
    std::string streamed;
    bool done = false;
  };

  /// What a delta adds to.
  enum class Field : std::uint8_t { text, arguments, reasoning };

  void read_delta(std::string_view event, JsonView body, Field field);
  /// Reasoning has no `item`.
  void add_piece(Item* item, Field field, std::string_view piece);
  Item& item_of(JsonView event, bool is_new);
  void finish_item(Item& item, JsonView content);
  void read_ending(std::string_view type, JsonView response);
  bool complete(Item& item);
  bool take_call(Item& item);

  /// By `output_index`, because some servers change an item's id between its events.
  std::map<std::int64_t, Item> items_;
  DeltaPattern usual_event_;
  std::int64_t usual_index_ = 0;
  Field usual_field_ = Field::text;
  bool refused_ = false;
};

}  // namespace tenter
