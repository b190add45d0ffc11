#include "tracing/content.hpp"

#include <algorithm>
#include <ranges>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "core/calls.hpp"
#include "core/redacted_call.hpp"
#include "text/slices.hpp"

namespace tenter {
namespace {

/// More than the longest secret, which is a private key.
constexpr std::size_t margin = std::size_t{8} << 10U;
/// About what the JSON around a message or a call takes.
constexpr std::size_t entry_bytes = 96;
constexpr std::string_view cut_mark = "[cut]";

void spend(std::size_t& room, std::size_t bytes) {
  room -= std::min(room, bytes);
}

json::object text_part(std::string_view text) {
  return {{"type", "text"}, {"content", text}};
}

std::string_view name_of(Role role) {
  if (role == Role::tool) return "tool";
  return role == Role::user ? "user" : "assistant";
}

}  // namespace

SpanContent::SpanContent(const TracerOptions& options, const HookManager& hooks)
    : max_bytes_{options.max_content_bytes} {
  if (options.captures_content) hooks_ = hooks;
}

std::string SpanContent::text(std::string_view whole) const {
  std::size_t room = max_bytes_;
  return is_captured() ? excerpt(whole, room) : "";
}

std::string SpanContent::arguments(const Invocation& call) const {
  if (!is_captured()) return {};
  const Invocation shown = tenter::redacted(call);
  const std::string whole = json::serialize(shown.args());
  return whole.size() > max_bytes_ ? text(whole) : json::serialize(redacted(shown.args()));
}

std::string SpanContent::instructions(std::string_view prompt) const {
  if (!is_captured() || prompt.empty()) return {};
  json::array parts;
  parts.emplace_back(text_part(text(prompt)));
  return json::serialize(parts);
}

std::string SpanContent::input(History history) const {
  if (!is_captured()) return {};
  json::array entries;
  std::size_t room = max_bytes_;
  for (const MessagePtr& message : history | std::views::reverse) {
    entries.emplace_back(entry_for(*message, room));
    if (room == 0) break;
  }
  std::ranges::reverse(entries);
  return json::serialize(entries);
}

std::string SpanContent::output(const Message& reply, std::string_view finish_reason) const {
  if (!is_captured()) return {};
  std::size_t room = max_bytes_;
  json::object entry = entry_for(reply, room);
  entry["finish_reason"] = finish_reason;
  return '[' + json::serialize(entry) + ']';
}

/// Known formats go even where no hook redacts, because this text leaves the machine.
std::string SpanContent::redacted(std::string_view text) const {
  return redact_known_formats(hooks_.value().redacted(text));
}

json::object SpanContent::redacted(const json::object& args) const {
  return redacted_arguments(args, [this](std::string_view text) { return redacted(text); })
      .value_or(args);
}

/// This runs on the loop, so only the start of a long text is searched. A secret that straddles
/// the end of that is not found, and goes with the margin.
std::string SpanContent::excerpt(std::string_view whole, std::size_t& room) const {
  const bool is_long = whole.size() > margin && whole.size() - margin > room;
  const std::string clean = redacted(is_long ? head_of(whole, room + margin) : whole);
  const std::size_t sure = clean.size() - (is_long ? std::min(clean.size(), margin) : 0);
  std::string shown{head_of(clean, std::min(room, sure))};
  if (shown.size() < clean.size()) shown += cut_mark;
  spend(room, shown.size());
  return to_utf8(std::move(shown));
}

json::object SpanContent::entry_for(const Message& message, std::size_t& room) const {
  spend(room, entry_bytes);
  json::array parts;
  if (message.role == Role::tool) {
    parts.emplace_back(json::object{{"type", "tool_call_response"},
                                    {"id", preview(message.call_id)},
                                    {"response", excerpt(message.text, room)}});
  } else if (!message.text.empty()) {
    parts.emplace_back(text_part(excerpt(message.text, room)));
  }
  for (const ToolCall& call : message.calls) {
    if (room == 0) break;
    json::object part{
        {"type", "tool_call"}, {"id", preview(call.id)}, {"name", preview(call.name)}};
    // In JSON text, escapes would hide a secret, so arguments are shown whole or not at all.
    const bool fits = call.arguments.size() <= room;
    part["arguments"] =
        fits ? json::value(redacted(arguments_of(call.arguments))) : json::value(cut_mark);
    spend(room, entry_bytes + (fits ? call.arguments.size() : 0));
    parts.emplace_back(std::move(part));
  }
  return {{"role", name_of(message.role)}, {"parts", std::move(parts)}};
}

}  // namespace tenter
