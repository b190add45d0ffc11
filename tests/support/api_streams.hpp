#pragma once

#include "support/test_server.hpp"

// Replies in the Messages and Responses APIs.

namespace tenter::test {

/// One event for each element of a JSON list.
inline std::string events(const std::string& list) {
  const json::value parsed = json::parse(list);
  std::string stream;
  for (const json::value& event : parsed.as_array())
    stream += fmt::format("event: {}\ndata: {}\n\n", text_at(event.as_object(), "type"),
                          json::serialize(event));
  return stream;
}

/// A content block, with its deltas.
inline std::string block(int index, const std::string& content, const Strings& deltas = {}) {
  std::string list = fmt::format(
      R"([{{"type":"content_block_start","index":{},"content_block":{}}})", index, content);
  for (const std::string& delta : deltas)
    list += fmt::format(R"(,{{"type":"content_block_delta","index":{},"delta":{}}})", index, delta);
  return events(list + fmt::format(R"(,{{"type":"content_block_stop","index":{}}}])", index));
}

inline std::string message_of(const std::string& blocks,
                              const std::string& stop_reason = "end_turn") {
  return events(R"([{"type":"message_start","message":{"usage":{"input_tokens":5,"output_tokens":1,
                     "cache_read_input_tokens":70,"cache_creation_input_tokens":25}}}])") +
         blocks +
         events(
             R"([{"type":"message_delta","usage":{"output_tokens":10},"delta":{"stop_reason":")" +
             stop_reason + R"("}}, {"type":"message_stop"}])");
}

inline std::string text_block(int index, const std::string& text) {
  return block(index, R"({"type":"text","text":""})",
               {R"({"type":"text_delta","text":")" + text + "\"}"});
}

inline std::string thinking_block(int index, const std::string& signature) {
  return block(index, R"({"type":"thinking","thinking":"","signature":""})",
               {R"({"type":"thinking_delta","thinking":"Hm."})",
                R"({"type":"signature_delta","signature":")" + signature + "\"}"});
}

/// Of `list_files`. `input` is escaped for a JSON string.
inline std::string call_block(int index, const std::string& id, const std::string& input = "") {
  return block(index, R"({"type":"tool_use","name":"list_files","input":{},"id":")" + id + "\"}",
               {R"({"type":"input_json_delta","partial_json":")" + input + "\"}"});
}

inline std::string response_of(const Strings& items, const std::string& ending = "completed") {
  std::string list = "[";
  for (std::size_t i = 0; i < items.size(); ++i)
    list += fmt::format(R"({{"type":"response.output_item.done","output_index":{},"item":{}}},)", i,
                        items[i]);
  return events(list + R"({"type":"response.)" + ending + R"(","response":{"output":[],"usage":{
      "input_tokens":100,"output_tokens":10,"input_tokens_details":{"cached_tokens":70}}}}])");
}

inline const std::string reasoning_item =
    R"({"id":"rs_1","type":"reasoning","summary":[],"encrypted_content":"sealed"})";
inline const std::string call_item =
    R"({"id":"fc_1","type":"function_call","status":"completed","call_id":"call_r","name":"list_files","arguments":"{}"})";
inline const std::string message_item =
    R"({"id":"msg_1","type":"message","role":"assistant","status":"completed","phase":"commentary",
        "content":[{"type":"output_text","text":"Done.","annotations":[]}]})";

/// As `--model` names the provider.
inline std::unique_ptr<Model> model_of(std::string_view provider, const ModelOptions& options) {
  if (provider == "anthropic") return std::make_unique<MessagesModel>(options);
  if (provider == "responses") return std::make_unique<ResponsesModel>(options);
  return std::make_unique<ChatCompletionsModel>(options);
}

/// Answers in the API of each request's route: first with reasoning and a call, and then with text.
inline TestServer::Handler any_api() {
  return [](const Request& request, Peer& peer) {
    const bool calls = request.number % 2 == 0;
    const std::string id = fmt::format("toolu_{}", request.number);
    if (request.head.starts_with("POST /v1/messages ")) {
      peer.stream(message_of(thinking_block(0, "signed") + text_block(1, "Done.") +
                             (calls ? call_block(2, id) : "")));
    } else if (request.head.starts_with("POST /v1/responses ")) {
      peer.stream(response_of({reasoning_item, calls ? call_item : message_item}));
    } else {
      peer.stream(delta_event({{"reasoning_content", "mused"}}) +
                  (calls ? call_reply("list_files", "{}") : text_reply("Done.")));
    }
  };
}

}  // namespace tenter::test
