#include "session/transcript.hpp"

#include <fmt/format.h>

#include <tenter/io/json_line.hpp>
#include <tenter/io/text.hpp>
#include <tenter/io/time_text.hpp>

#include "core/calls.hpp"
#include "core/standard_names.hpp"
#include "external/call_form.hpp"
#include "text/digest.hpp"

namespace tenter {
namespace {

/// The same whenever the file is written anew.
std::string row_id(const SessionLink& session, std::size_t position) {
  const std::string hex = sha256({session.id, ".", std::to_string(position)});
  return fmt::format("{}-{}-4{}-8{}-{}", hex.substr(0, 8), hex.substr(8, 4), hex.substr(12, 3),
                     hex.substr(15, 3), hex.substr(18, 12));
}

json::value content_of(const Message& message, const SessionLink& session) {
  if (message.role == Role::user) return json::string{message.text};
  json::array blocks;
  if (message.role == Role::tool) {
    blocks.push_back({{"type", "tool_result"},
                      {"tool_use_id", message.call_id},
                      {"content", message.text},
                      {"is_error", message.is_error}});
  } else if (!message.text.empty()) {
    blocks.push_back({{"type", "text"}, {"text", message.text}});
  }
  for (const ToolCall& call : message.calls) {
    blocks.push_back(
        {{"type", "tool_use"},
         {"id", call.id},
         {"name", external_name(call.name)},
         {"input", external_input(call.name, arguments_of(call.arguments), session.workspace)}});
  }
  return blocks;
}

}  // namespace

std::string transcript_rows(const SessionLink& session, std::size_t first, History messages) {
  const std::string now = iso_timestamp(std::chrono::system_clock::now());
  std::string rows;
  for (std::size_t position = first; const MessagePtr& message : messages) {
    const char* role = message->role == Role::assistant ? "assistant" : "user";
    const json::object row{
        {"type", role},
        {"uuid", row_id(session, position)},
        {"parentUuid", position == 0 ? nullptr : json::value(row_id(session, position - 1))},
        {"timestamp", now},
        {"sessionId", session.id},
        {"cwd", to_utf8(session.workspace)},
        {"message", {{"role", role}, {"content", content_of(*message, session)}}}};
    rows += as_one_line(json::serialize(row)) + '\n';
    ++position;
  }
  return rows;
}

}  // namespace tenter
