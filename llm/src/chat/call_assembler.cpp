#include "chat/call_assembler.hpp"

#include <algorithm>

#include "stream/decoding.hpp"

namespace tenter {
namespace {

/// In `ReplyMeter`'s units: reading a fragment, and holding it against one call.
constexpr std::size_t fragment_work = 256;
constexpr std::size_t comparison_work = 4;

bool is_whole_object(std::string_view text) {
  return text.ends_with('}') && is_json_object(text);
}

/// vLLM has sent the finished arguments a second time.
void collapse_repeat(std::string& arguments) {
  const std::string_view all = arguments;
  const std::string_view half = all.substr(0, all.size() / 2);
  if (half == all.substr(half.size()) && is_whole_object(half)) arguments.resize(half.size());
}

}  // namespace

struct CallAssembler::Fragment {
  std::optional<std::int64_t> index;
  std::string_view id;
  std::string_view name;
  std::string_view arguments;

  /// With no id to go by, only a named fragment that starts afresh shows that a call is new.
  [[nodiscard]] bool follows(const ToolCall& call, ReplyMeter& meter) const {
    if (!id.empty() || name.empty() || call.name.empty()) return false;
    if (name != call.name) return true;
    if (!arguments.starts_with('{') || !call.arguments.ends_with('}')) return false;
    meter.count_work(comparison_work * call.arguments.size());
    return arguments != call.arguments && is_json_object(call.arguments);
  }
};

void CallAssembler::add(JsonView fragment) {
  const JsonView function = fragment["function"];
  const JsonView arguments = function["arguments"];
  const std::string serialised =
      arguments.is_object() ? json::serialize(arguments.to_object()) : "";
  const Fragment part{.index = fragment["index"].integer(),
                      .id = fragment["id"].text(),
                      .name = function["name"].text(),
                      .arguments = arguments.is_object() ? serialised : arguments.text()};
  ToolCall& call = call_for(part);
  if (call.id.empty()) meter_.count_text(call.id = part.id);
  if (call.name.empty()) meter_.count_text(call.name = part.name);
  meter_.count_text(part.arguments);
  call.arguments += part.arguments;
  if (const JsonView extra = fragment["extra_content"]; extra.is_object())
    call.provider_data["extra_content"] = meter_.counted(extra.to_object());
}

void CallAssembler::add_arguments(std::optional<std::int64_t> index, std::string_view arguments) {
  ToolCall& call = call_for({.index = index, .arguments = arguments});
  meter_.count_text(arguments);
  call.arguments += arguments;
}

ToolCall& CallAssembler::call_for(const Fragment& fragment) {
  meter_.count_work(fragment_work + (comparison_work * entries_.size()));
  const auto latest = std::find_if(entries_.rbegin(), entries_.rend(), [&](const Entry& entry) {
    return (!fragment.index || fragment.index == entry.index) &&
           (fragment.id.empty() || entry.call.id.empty() || fragment.id == entry.call.id);
  });
  if (latest != entries_.rend() && !fragment.follows(latest->call, meter_)) return latest->call;
  if (entries_.size() == max_calls_per_reply) throw_too_many_calls();
  return entries_.emplace_back(Entry{.index = fragment.index}).call;
}

std::vector<ToolCall> CallAssembler::take() {
  std::vector<ToolCall> calls;
  calls.reserve(entries_.size());
  for (auto& [index, call] : entries_) {
    if (call.name.empty() && call.arguments.empty()) continue;
    collapse_repeat(call.arguments);
    add_call(calls, std::move(call), meter_);
  }
  return calls;
}

}  // namespace tenter
