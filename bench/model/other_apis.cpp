#include "other_apis.hpp"

#include <boost/json/serialize.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

namespace bench {
namespace {

namespace json = boost::json;

std::string json_text(std::string_view text) {
  return json::serialize(json::string_view{text});
}

std::string whole_json_text(const std::vector<std::string>& pieces) {
  return json_text(fmt::to_string(fmt::join(pieces, "")));
}

/// To the reply that `messages` ends in.
void add_call(json::array& messages, const json::value& id, const json::value& arguments) {
  messages.back().as_object()["tool_calls"].emplace_array().emplace_back(
      json::object{{"id", id}, {"function", json::object{{"arguments", arguments}}}});
}

void add_result(json::array& messages, const json::value& id, const json::value& content) {
  messages.push_back({{"role", "tool"}, {"tool_call_id", id}, {"content", content}});
}

void add_blocks(json::array& messages, const json::value& turn) {
  for (const json::value& block : turn.at("content").as_array()) {
    if (block.at("type") == "tool_use") {
      add_call(messages, block.at("id"), json::string{json::serialize(block.at("input"))});
    } else if (block.at("type") == "tool_result") {
      add_result(messages, block.at("tool_use_id"), block.at("content"));
    } else {
      messages.push_back({{"role", turn.at("role")}, {"content", block.at("text")}});
    }
  }
}

void add_item(json::array& messages, const json::value& item) {
  if (item.at("type") == "function_call") {
    add_call(messages, item.at("call_id"), item.at("arguments"));
  } else if (item.at("type") == "function_call_output") {
    add_result(messages, item.at("call_id"), item.at("output"));
  } else {
    messages.push_back(item);
  }
}

std::string event_of(std::string_view type, std::string_view fields) {
  return fmt::format("event: {0}\ndata: {{\"type\":\"{0}\"{1}}}\n\n", type, fields);
}

}  // namespace

Api api_of(const json::value& request) {
  const json::object& tool = request.at("tools").at(0).as_object();
  if (tool.contains("function")) return Api::chat;
  return tool.contains("input_schema") ? Api::messages : Api::responses;
}

json::value as_chat(json::value request) {
  const Api api = api_of(request);
  if (api == Api::chat) return request;
  json::array messages;
  for (const json::value& part : request.at(api == Api::messages ? "messages" : "input").as_array())
    (api == Api::messages ? add_blocks : add_item)(messages, part);
  json::array tools;
  tools.emplace_back(json::object{{"function", request.at("tools").at(0)}});
  return {{"stream", request.at("stream")}, {"tools", tools}, {"messages", messages}};
}

std::vector<std::string> messages_events(const Pieces& reply) {
  std::vector<std::string> events;
  const auto add = [&](std::string_view type, const std::string& fields) {
    events.push_back(event_of(type, fields + std::string(events.size() % 16, ' ')));
  };
  const auto add_block = [&](int index, std::string_view start, std::string_view delta,
                             const std::vector<std::string>& pieces) {
    add("content_block_start", fmt::format(R"(,"index":{},"content_block":{})", index, start));
    for (const std::string& piece : pieces) {
      add("content_block_delta",
          fmt::format(R"(,"index":{},"delta":{{{}:{}}})", index, delta, json_text(piece)));
    }
    add("content_block_stop", fmt::format(R"(,"index":{})", index));
  };
  add("message_start",
      R"(,"message":{"id":"msg_1","type":"message","role":"assistant","model":"scripted",)"
      R"("content":[],"stop_reason":null,"usage":{"input_tokens":100,"output_tokens":1}})");
  add_block(0, R"({"type":"text","text":""})", R"("type":"text_delta","text")", reply.text);
  if (!reply.call_id.empty()) {
    add_block(1,
              fmt::format(R"({{"type":"tool_use","id":"{}","name":"{}","input":{{}}}})",
                          reply.call_id, reply.tool),
              R"("type":"input_json_delta","partial_json")", reply.arguments);
  }
  add("message_delta",
      fmt::format(R"(,"delta":{{"stop_reason":"{}"}},"usage":{{"output_tokens":25}})",
                  reply.call_id.empty() ? "end_turn" : "tool_use"));
  add("message_stop", "");
  return events;
}

std::vector<std::string> responses_events(const Pieces& reply) {
  std::vector<std::string> events;
  const auto add = [&](std::string_view type, std::string_view fields) {
    events.push_back(event_of(fmt::format("response.{}", type),
                              fmt::format(R"(,"sequence_number":{},{})", events.size(), fields)));
  };
  const auto add_deltas = [&](std::string_view type, std::string_view place,
                              const std::vector<std::string>& pieces) {
    for (const std::string& piece : pieces) {
      add(type, fmt::format(R"({},"delta":{},"obfuscation":"{}")", place, json_text(piece),
                            std::string(events.size() % 16, 'x')));
    }
  };
  const auto response = [](std::string_view status, std::string_view output,
                           std::string_view usage) {
    return fmt::format(R"("response":{{"id":"resp_1","object":"response","created_at":1,)"
                       R"("model":"scripted","status":"{}","output":[{}],"usage":{}}})",
                       status, output, usage);
  };
  const auto part = [](std::string_view text) {
    return fmt::format(R"({{"type":"output_text","annotations":[],"text":{}}})", text);
  };
  const auto message = [](std::string_view status, std::string_view parts) {
    return fmt::format(
        R"({{"id":"msg_1","type":"message","status":"{}","role":"assistant","content":[{}]}})",
        status, parts);
  };
  const auto call = [&](std::string_view status, std::string_view arguments) {
    return fmt::format(R"({{"id":"fc_1","type":"function_call","status":"{}","call_id":"{}",)"
                       R"("name":"{}","arguments":{}}})",
                       status, reply.call_id, reply.tool, arguments);
  };

  add("created", response("in_progress", "", "null"));
  add("in_progress", response("in_progress", "", "null"));
  const std::string in_text = R"("item_id":"msg_1","output_index":0,"content_index":0)";
  const std::string text = whole_json_text(reply.text);
  std::string output = message("completed", part(text));
  add("output_item.added", R"("output_index":0,"item":)" + message("in_progress", ""));
  add("content_part.added", in_text + R"(,"part":)" + part(json_text("")));
  add_deltas("output_text.delta", in_text, reply.text);
  add("output_text.done", in_text + R"(,"text":)" + text);
  add("content_part.done", in_text + R"(,"part":)" + part(text));
  add("output_item.done", R"("output_index":0,"item":)" + output);
  if (!reply.call_id.empty()) {
    const std::string in_call = R"("item_id":"fc_1","output_index":1)";
    const std::string arguments = whole_json_text(reply.arguments);
    add("output_item.added", R"("output_index":1,"item":)" + call("in_progress", json_text("")));
    add_deltas("function_call_arguments.delta", in_call, reply.arguments);
    add("function_call_arguments.done", in_call + R"(,"arguments":)" + arguments);
    add("output_item.done", R"("output_index":1,"item":)" + call("completed", arguments));
    output += "," + call("completed", arguments);
  }
  add("completed", response("completed", output,
                            R"({"input_tokens":100,"output_tokens":25,"total_tokens":125})"));
  return events;
}

}  // namespace bench
