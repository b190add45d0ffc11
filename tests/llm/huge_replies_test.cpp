#include "support/api_streams.hpp"

namespace tenter::test {
namespace {

struct Flood {
  const char* provider;
  /// An event's data, and what stands for `@` in it.
  std::string event;
  std::string filling;
  int times;
};

std::string filled(std::string event, const std::string& filling) {
  return event.replace(event.find('@'), 1, filling);
}

std::string chat_delta(const std::string& delta) {
  return R"({"choices":[{"delta":)" + delta + "}]}";
}

std::string block_delta(const std::string& delta) {
  return R"({"type":"content_block_delta","index":0,"delta":)" + delta + "}";
}

}  // namespace

TEST_CASE("a reply that is too large in any way is refused, and not asked for again") {
  const std::string text(1 << 20, 'x');
  const std::string values = repeat("0,", 50'000) + '0';
  const std::string call =
      chat_delta(R"({"tool_calls":[{"function":{"name":"t","arguments":"@"}}]})");
  const std::vector<Flood> floods{
      {"openai", chat_delta(R"({"content":"@"})"), text, 9},
      {"openai", chat_delta(R"({"content":"@"})"), repeat("\\u0001", 1 << 18), 9},
      {"openai", chat_delta(R"({"reasoning_content":"@"})"), text, 9},
      {"openai", chat_delta(R"({"reasoning_details":[{"text":"@"}]})"), text, 9},
      {"openai", chat_delta(R"({"reasoning_details":[{"type":"reasoning.encrypted","a":[@]}]})"),
       values, 3},
      {"openai", chat_delta(R"({"tool_calls":[{"extra_content":{"a":[@]}}]})"), values, 3},
      {"openai", call, text, 9},
      {"openai", filled(call, R"({\"a\":[@]})"), repeat("0,", 140'000) + '0', 1},
      {"openai", R"({"unread":[@]})", repeat("0,", 300'000) + '0', 1},
      {"openai", R"({"error":{"message":"No.","more":[@]}})", repeat("0,", 300'000) + '0', 1},
      {"anthropic", block_delta(R"({"type":"text_delta","text":"@"})"), text, 9},
      {"anthropic", block_delta(R"({"type":"thinking_delta","thinking":"@"})"), text, 9},
      {"anthropic", block_delta(R"({"type":"signature_delta","signature":"@"})"), text, 9},
      {"anthropic", block_delta(R"({"type":"input_json_delta","partial_json":"@"})"), text, 9},
      {"anthropic", block_delta(R"({"citation":{"a":[@]}})"), values, 3},
      {"anthropic", R"({"type":"content_block_start","content_block":{"a":[@]}})", values, 3},
      {"responses", R"({"type":"response.output_text.delta","delta":"@"})", text, 9},
      {"responses", R"({"type":"response.reasoning_text.delta","delta":"@"})", text, 9},
      {"responses", R"({"type":"response.function_call_arguments.delta","delta":"@"})", text, 9},
      {"responses", R"({"type":"response.output_item.added","item":{"a":[@]}})", values, 3},
      {"responses", R"({"type":"response.completed","response":{"output":[@]}})",
       repeat("{},", 140'000) + "{}", 1},
      {"responses", "@", "", 500'001},
  };
  for (const auto& [provider, event, filling, times] : floods) {
    CAPTURE(provider, event);
    const TestServer server{
        in_turn({repeat("data: " + filled(event, filling) + "\n\n", times) + "data: [DONE]\n\n"})};
    Rig rig;
    rig.emitter = {};
    const RunResult result = rig.run(*model_of(provider, {.model = "m", .base_url = server.url()}));
    CHECK_THAT(result.error, has("larger than any model writes"));
    CHECK(server.requests().size() == 1);
  }
}

TEST_CASE("a file as long as a model can write arrives whole") {
  const std::string content = repeat("name,count,[more],{fields}\n", 60'000);
  const TestServer server{
      in_turn({call_reply("write_file",
                          json::serialize(json::object{{"path", "a.csv"}, {"content", content}})),
               text_reply("Done.")})};
  ChatCompletionsModel model{{.model = "m", .base_url = server.url()}};
  Rig rig;
  CHECK(rig.run(model).text == "Done.");
  CHECK((rig.workspace.read("a.csv") == content));
}

TEST_CASE("interim answers without end are refused") {
  const TestServer server{[](const Request&, Peer& peer) {
    peer.send(repeat("HTTP/1.1 102 Processing\r\n\r\n", 1001));
  }};
  ChatCompletionsModel model{{.model = "m", .base_url = server.url()}};
  CHECK_THAT(Rig{}.run(model).error, has("interim answers"));
}

}  // namespace tenter::test
