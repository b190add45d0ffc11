#include "chat/call_assembler.hpp"

#include <algorithm>

#include "stream/decoding.hpp"
#include "text/json_text.hpp"

namespace tenter {
namespace {

bool is_whole_object(std::string_view text) {
  return text.ends_with('}') && parse_object(text).has_value();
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
  [[nodiscard]] bool follows(const ToolCall& call) const {
    if (!id.empty() || name.empty() || call.name.empty()) return false;
    return name != call.name || (arguments.starts_with('{') && arguments != call.arguments &&
                                 is_whole_object(call.arguments));
  }
};

void CallAssembler::add(const json::object& fragment) {
  Fragment part{.index = integer_in(fragment, "index"), .id = string_in(fragment, "id")};
  std::string serialised;
  if (const json::object* function = object_in(fragment, "function")) {
    part.name = string_in(*function, "name");
    part.arguments = string_in(*function, "arguments");
    if (const json::object* arguments = object_in(*function, "arguments")) {
      serialised = json::serialize(*arguments);
      part.arguments = serialised;
    }
  }
  ToolCall& call = call_for(part);
  if (call.id.empty()) call.id = part.id;
  if (call.name.empty()) call.name = part.name;
  call.arguments += part.arguments;
  if (const json::object* extra = object_in(fragment, "extra_content")) {
    call.provider_data["extra_content"] = *extra;
  }
}

ToolCall& CallAssembler::call_for(const Fragment& fragment) {
  const auto latest = std::find_if(entries_.rbegin(), entries_.rend(), [&](const Entry& entry) {
    return (!fragment.index || fragment.index == entry.index) &&
           (fragment.id.empty() || entry.call.id.empty() || fragment.id == entry.call.id);
  });
  if (latest != entries_.rend() && !fragment.follows(latest->call)) return latest->call;
  if (entries_.size() == max_calls_per_reply) throw_too_many_calls();
  return entries_.emplace_back(Entry{.index = fragment.index}).call;
}

std::vector<ToolCall> CallAssembler::take() {
  std::vector<ToolCall> calls;
  calls.reserve(entries_.size());
  for (auto& [index, call] : entries_) {
    if (call.name.empty() && call.arguments.empty()) continue;
    collapse_repeat(call.arguments);
    add_call(calls, std::move(call));
  }
  return calls;
}

}  // namespace tenter
