#include "chat/chat_encoder.hpp"

#include <utility>

#include <tenter/io/text.hpp>

#include "text/json_text.hpp"

namespace tenter {
namespace {

void append_field(std::string& out, std::string_view prefix, std::string_view text) {
  out += prefix;
  append_json_string(out, text);
}

void append_provider_data(std::string& out, const json::object& data) {
  for (const auto& [key, value] : data) {
    append_field(out, ",", key);
    out += ':';
    out += json::serialize(value);
  }
}

void append_call(std::string& out, const ToolCall& call) {
  append_field(out, R"({"id":)", call.id);
  append_field(out, R"(,"type":"function","function":{"name":)",
               call.name.empty() ? "unnamed" : std::string_view{call.name});
  // Servers parse the history's arguments, and refuse the whole request over broken ones.
  append_field(out, R"(,"arguments":)",
               parse_object(call.arguments) ? std::string_view{call.arguments} : "{}");
  out += '}';
  append_provider_data(out, call.provider_data);
  out += '}';
}

void append_assistant_fields(std::string& out, const Message& message) {
  if (message.text.empty() && !message.calls.empty()) {
    out += R"({"role":"assistant","content":null)";
  } else {
    append_field(out, R"({"role":"assistant","content":)", message.text);
  }
  append_provider_data(out, message.provider_data);
  if (message.calls.empty()) return;
  for (std::string_view separator = R"(,"tool_calls":[)"; const ToolCall& call : message.calls) {
    out += std::exchange(separator, ",");
    append_call(out, call);
  }
  out += ']';
}

}  // namespace

std::string chat_request_opening(std::string_view model, const ConversationSetup& setup) {
  std::string out;
  append_field(out, R"({"model":)", model);
  out += R"(,"stream":true,"stream_options":{"include_usage":true})";
  for (std::string_view separator = R"(,"tools":[)"; const ToolSpec& tool : setup.tools) {
    out += std::exchange(separator, ",");
    append_field(out, R"({"type":"function","function":{"name":)", tool.name);
    append_field(out, R"(,"description":)", tool.description);
    out += R"(,"parameters":)";
    out += tool.schema;
    out += "}}";
  }
  if (!setup.tools.empty()) out += ']';
  out += R"(,"messages":[)";
  if (!setup.system_prompt.empty()) {
    append_field(out, R"({"role":"system","content":)", setup.system_prompt);
    out += "},";
  }
  return to_utf8(std::move(out));
}

void append_chat_message(std::string& out, const Message& message) {
  switch (message.role) {
    case Role::user:
      append_field(out, R"({"role":"user","content":)", message.text);
      break;
    case Role::assistant:
      append_assistant_fields(out, message);
      break;
    case Role::tool:
      append_field(out, R"({"role":"tool","tool_call_id":)", message.call_id);
      append_field(out, R"(,"content":)", message.text);
      break;
  }
  out += '}';
}

}  // namespace tenter
