#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <tenter/llm/message.hpp>

#include "stream/reply_meter.hpp"
#include "text/json_view.hpp"

namespace tenter {

/// Joins the fragments in `delta.tool_calls` into calls. Compatible servers omit or repeat
/// indexes, ids, names and arguments, so no one field tells which call a fragment belongs to.
class CallAssembler {
 public:
  explicit CallAssembler(ReplyMeter& meter) : meter_{meter} {}

  void add(JsonView fragment);
  /// For a fragment that has nothing else.
  void add_arguments(std::optional<std::int64_t> index, std::string_view arguments);

  /// The calls in order of appearance, each with an id of its own.
  std::vector<ToolCall> take();

 private:
  struct Fragment;
  struct Entry {
    std::optional<std::int64_t> index;
    ToolCall call;
  };

  ToolCall& call_for(const Fragment& fragment);

  ReplyMeter& meter_;
  std::vector<Entry> entries_;
};

}  // namespace tenter
