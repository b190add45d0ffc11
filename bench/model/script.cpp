#include "script.hpp"

#include <boost/algorithm/string/trim.hpp>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include "../require.hpp"
#include "other_apis.hpp"

namespace bench {
namespace {

namespace json = boost::json;

constexpr int words_in_a_reply = 20;
constexpr std::size_t min_result_bytes = 1024;
constexpr std::string_view command_prefix = "run: ";

struct Call {
  std::string tool;
  std::string key;
  std::string value;
};

Call call_at(const std::string& tool, int step) {
  if (tool == "lookup") return {tool, "key", fmt::format("item-{}", step)};
  return {tool, "path", "notes.txt"};
}

std::string word(int index) {
  return fmt::format("word{} ", index);
}

/// Twenty words, and then `call` or else "done".
Pieces pieces_of(int step, const Call* call) {
  Pieces reply;
  for (int i = 0; i < words_in_a_reply; ++i) reply.text.push_back(word(i));
  if (call) {
    reply.call_id = fmt::format("call_{}", step);
    reply.tool = call->tool;
    reply.arguments = {"{\"", call->key, "\":\"", call->value, "\"}"};
  } else {
    reply.text.emplace_back("done");
  }
  return reply;
}

std::vector<std::string> events_of(int step, const Call* call, Api api) {
  const Pieces reply = pieces_of(step, call);
  if (api == Api::messages) return messages_events(reply);
  if (api == Api::responses) return responses_events(reply);
  std::vector<std::string> events;
  const auto add = [&](std::string_view fields) {
    events.push_back(fmt::format(
        R"(data: {{"id":"chatcmpl-{}","object":"chat.completion.chunk","created":1,"model":"scripted",{}}})"
        "\n\n",
        step, fields));
  };
  const auto add_delta = [&](std::string_view delta, std::string_view finish = "null") {
    add(fmt::format(R"("choices":[{{"index":0,"delta":{{{}}},"finish_reason":{}}}])", delta,
                    finish));
  };
  add_delta(R"("role":"assistant","content":"")");
  for (const std::string& piece : reply.text) add_delta(fmt::format(R"("content":"{}")", piece));
  if (call) {
    add_delta(fmt::format(
        R"("tool_calls":[{{"index":0,"id":"call_{}","type":"function","function":{{"name":"{}","arguments":""}}}}])",
        step, call->tool));
    for (const std::string& part : reply.arguments) {
      add_delta(fmt::format(R"("tool_calls":[{{"index":0,"function":{{"arguments":{}}}}}])",
                            json::serialize(json::string_view{part})));
    }
  }
  add_delta("", call ? R"("tool_calls")" : R"("stop")");
  add(R"("choices":[],"usage":{"prompt_tokens":100,"completion_tokens":25,"total_tokens":125})");
  events.emplace_back("data: [DONE]\n\n");
  return events;
}

std::string text_of(const json::value& message) {
  const json::value* content = message.as_object().if_contains("content");
  if (!content || content->is_null()) return {};
  if (content->is_string()) return std::string{content->get_string()};
  std::string text;
  for (const json::value& part : content->as_array()) text += part.at("text").as_string();
  return text;
}

std::string prompt_of(const json::array& messages) {
  for (const json::value& message : messages) {
    if (message.at("role") == "user") return text_of(message);
  }
  throw std::runtime_error{"no message is the user's"};
}

bool has_whole_text(const json::value& reply) {
  static const std::string whole = [] {
    std::string text;
    for (int i = 0; i < words_in_a_reply; ++i) text += word(i);
    return boost::trim_copy(text);
  }();
  return boost::trim_copy(text_of(reply)) == whole;
}

void check_exchange(const json::array& calls, const json::value& result, int step,
                    const Call& expected) {
  const json::string id{fmt::format("call_{}", step)};
  require(calls.size() == 1 && calls[0].at("id") == id, "a call is not the model's");
  const json::value arguments = json::parse(calls[0].at("function").at("arguments").as_string());
  require(arguments.at(expected.key) == json::string{expected.value}, "arguments have changed");
  require(result.at("role") == "tool" && result.at("tool_call_id") == id, "a call has no result");
  require(text_of(result).size() >= min_result_bytes, "a result is under 1 KiB");
}

}  // namespace

Turn Script::answer(std::string_view request) const {
  json::value sent = json::parse(request);
  const Api api = api_of(sent);
  const json::value body = as_chat(std::move(sent));
  require(body.at("stream") == true, "stream must be true");
  require(body.at("tools").at(0).at("function").at("name") == json::string{tool_},
          "the tool is not declared");
  const json::array& messages = body.at("messages").as_array();
  const std::string prompt = prompt_of(messages);
  if (prompt.starts_with(command_prefix)) {
    const Call call{"run_command", "command", prompt.substr(command_prefix.size())};
    return {events_of(0, messages.back().at("role") == "tool" ? nullptr : &call, api), false};
  }

  int step = 0;
  int whole_texts = 0;
  for (std::size_t i = 0; i < messages.size(); ++i) {
    require(messages[i].at("role") != "tool", "a result has no call");
    if (messages[i].at("role") != "assistant") continue;
    whole_texts += has_whole_text(messages[i]) ? 1 : 0;
    const json::value* calls = messages[i].as_object().if_contains("tool_calls");
    if (!calls || !calls->is_array() || calls->get_array().empty()) continue;
    require(++i < messages.size(), "a call has no result");
    check_exchange(calls->get_array(), messages[i], step, call_at(tool_, step));
    require(tool_ != "read_file" || text_of(messages[i]).find(prompt) != std::string::npos,
            "a session read another's file");
    ++step;
  }
  require(step <= steps_, "there are more results than steps");
  const Call call = call_at(tool_, step);
  return {events_of(step, step < steps_ ? &call : nullptr, api), true, step == steps_,
          whole_texts < step};
}

}  // namespace bench
