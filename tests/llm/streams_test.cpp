#include "chat/chat_decoder.hpp"
#include "support/api_streams.hpp"

namespace tenter::test {
namespace {

json::object summarise(const Reply& reply, bool failed) {
  constexpr std::array stops{"end", "tool_calls", "length", "refusal", "refusal"};
  json::array calls;
  for (const ToolCall& call : reply.message.calls) {
    calls.push_back(
        {{"id", call.id}, {"name", call.name}, {"arguments", json::parse(call.arguments)}});
  }
  return {{"text", reply.message.text},
          {"tool_calls", calls},
          {"stop", failed ? "error" : stops.at(static_cast<std::size_t>(reply.stop))},
          {"input_tokens", reply.usage ? json::value(reply.usage->input_tokens) : nullptr},
          {"output_tokens", reply.usage ? json::value(reply.usage->output_tokens) : nullptr}};
}

void check_result(json::object actual, const json::object& expected) {
  std::set<std::string> ids;
  json::array& calls = actual["tool_calls"].as_array();
  REQUIRE(calls.size() == expected.at("tool_calls").as_array().size());
  for (std::size_t i = 0; i < calls.size(); ++i) {
    const std::string id = text_at(calls[i].as_object(), "id");
    CHECK(ids.insert(id).second);
    if (!expected.at("tool_calls").at(i).at("id").is_null()) continue;
    CHECK(id.size() == 9);
    calls[i].at("id") = nullptr;
  }
  CHECK(actual == expected);
}

json::object fetch(std::string_view provider, const std::string& stream, unsigned seed) {
  const TestServer server{[&](const Request&, Peer& peer) {
    std::minstd_rand random{seed};
    const std::size_t longest = seed == 0 ? 1 : 1U << (2 * seed);
    const std::string wire = [&] {
      std::string bytes = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";
      for (std::size_t at = 0, size = 0; at < stream.size(); at += size) {
        size = std::min<std::size_t>(1 + random() % longest, stream.size() - at);
        bytes += fmt::format("{:x}\r\n{}\r\n", size, stream.substr(at, size));
      }
      return bytes + "0\r\n\r\n";
    }();
    for (std::size_t at = 0, size = 0; at < wire.size(); at += size) {
      size = 1 + random() % 200;
      peer.send(std::string_view{wire}.substr(at, size));
    }
  }};
  const auto model = model_of(provider, {.model = "m", .base_url = server.url()});
  const std::array history{std::make_shared<const Message>(Message{.text = "Hello"})};
  ReplyListener nobody;
  try {
    return summarise(Loop{}.run(model->open({})->reply_to(history, nobody)), false);
  } catch (const ModelError& error) {
    return summarise(*error.partial, true);
  }
}

std::size_t check_streams_in(const fs::path& folder, std::string_view provider = "openai") {
  std::size_t count = 0;
  for (fs::path file : fs::directory_iterator{folder}) {
    if (file.extension() != ".sse") continue;
    const std::string stream = read_bytes(file);
    const json::value expected = json::parse(read_bytes(file.replace_extension(".expected.json")));
    for (const unsigned seed : {0, 1, 3, 8}) {
      CAPTURE(file.filename(), seed);
      check_result(fetch(provider, stream, seed), expected.as_object());
    }
    ++count;
  }
  return count;
}

Reply decode(const Strings& deltas, const char* finish_reason = "stop") {
  ReplyListener nobody;
  ChatDecoder decoder{nobody};
  for (const std::string& delta : deltas)
    decoder.decode({"", R"({"choices":[{"delta":)" + delta + "}]}"});
  if (finish_reason)
    decoder.decode({"", fmt::format(R"({{"choices":[{{"finish_reason":"{}"}}]}})", finish_reason)});
  decoder.decode({"", "[DONE]"});
  return decoder.finish();
}

/// All that comes of `events`, in order.
std::string outcome_of(const Strings& events) {
  struct : ReplyListener {
    void on_text(std::string_view delta) override { heard += fmt::format("text {}\n", delta); }
    void on_reasoning(std::string_view delta) override { heard += fmt::format("why {}\n", delta); }
    std::string heard;
  } listener;
  ChatDecoder decoder{listener};
  try {
    for (const std::string& event : events) decoder.decode({"", event});
    decoder.decode({"", "[DONE]"});
    const Reply reply = decoder.finish();
    for (const ToolCall& call : reply.message.calls) listener.heard += call.arguments;
    return listener.heard + json::serialize(reply.message.provider_data) +
           fmt::format("{} {}", reply.usage.value_or(Usage{}).output_tokens,
                       static_cast<int>(reply.stop));
  } catch (const ModelError&) {
    return listener.heard + "failed";
  }
}

constexpr const char* whole_call =
    R"({"tool_calls":[{"index":1,"id":"a","function":{"name":"t","arguments":"{}"}}]})";
constexpr const char* half_call =
    R"({"tool_calls":[{"index":2,"id":"b","function":{"name":"t","arguments":"{\"x"}}]})";

}  // namespace

TEST_CASE("every quirk gives its expected result however it is split") {
  CHECK(check_streams_in(TENTER_SOURCE_DIR "/tests/data/quirks") == 14);
}

TEST_CASE("every recorded stream gives its expected result however it is split") {
  const fs::path folder = TENTER_SOURCE_DIR "/../shared/data/streams";
  if (!fs::exists(folder)) return skip_because("the recorded streams are not beside the checkout");
  CHECK(check_streams_in(folder / "chat") > 0);
  CHECK(check_streams_in(folder / "messages", "anthropic") > 0);
  CHECK(check_streams_in(folder / "responses", "responses") > 0);
}

TEST_CASE("events that look alike mean what they would mean alone") {
  const Strings texts{"a", "word ", "汉字", "", R"(\n)", R"(say \"hi\")", R"(","refusal":"no)"};
  const Strings broken{"\t", "\xE6", "\\", "\""};
  const Strings others{
      "",
      R"(,"refusal":null,"reasoning_content":"","tool_calls":[])",
      R"(,"refusal":"no")",
      R"(,"reasoning":"hm")",
      R"(,"reasoning_content":"hm")",
      R"(,"reasoning_details":[{"type":"reasoning.text","text":"hm"}])",
      R"(,"tool_calls":[{"index":0,"id":"a","function":{"name":"t","arguments":"x"}}])"};
  const Strings endings{"", R"(,"obfuscation":"PAD")", R"(,"usage":{"completion_tokens":1})",
                        R"(,"usage":{"completion_tokens":2})"};
  std::mt19937 random{GENERATE(1U, 2U)};
  const auto any_of = [&](const Strings& choices) { return choices[random() % choices.size()]; };
  const auto any_text = [&] { return any_of(random() % 50 == 0 ? broken : texts); };

  for (int round = 0; round < 500; ++round) {
    const Strings shapes{any_of(others) + "}}]" + any_of(endings), "}}]" + any_of(endings)};
    Strings alike;
    Strings unalike;
    while (alike.size() < 10) {
      std::string rest = any_of(shapes);
      if (const auto pad = rest.find("PAD"); pad != std::string::npos)
        rest.replace(pad, 3, any_text());
      alike.push_back(R"({"choices":[{"delta":{"content":")" + any_text() + '"' + rest + '}');
      unalike.push_back(alike.back() + std::string(alike.size(), ' '));
    }
    CAPTURE(alike);
    REQUIRE(outcome_of(alike) == outcome_of(unalike));
  }
}

TEST_CASE("a cut-off call is dropped and a whole one before it kept") {
  const Reply reply = decode({whole_call, half_call}, "length");
  REQUIRE(reply.message.calls.size() == 1);
  CHECK(reply.message.calls[0].id == "a");
  CHECK(reply.call_cut_off);

  CHECK(decode({R"({"tool_calls":[{"id":"a","function":{"name":"t"}}]})"}, "length")
            .message.calls.empty());
  CHECK_THROWS_AS(decode({half_call}, nullptr), ModelError);
  CHECK_THROWS_AS(decode({}, nullptr), ModelError);
  CHECK(decode({whole_call}, "content_filter").message.calls.empty());
}

TEST_CASE("calls are told apart without ids and when they share one") {
  const auto anonymous = [](const char* key) {
    return fmt::format(
        R"({{"tool_calls":[{{"index":0,"function":{{"name":"t","arguments":{{"{}":1}}}}}}]}})",
        key);
  };
  CHECK(decode({anonymous("x"), anonymous("y")}).message.calls.size() == 2);

  const Reply twins =
      decode({whole_call, R"({"tool_calls":[{"index":2,"id":"a","function":{"name":"t"}}]})"});
  REQUIRE(twins.message.calls.size() == 2);
  CHECK(twins.message.calls[0].id != twins.message.calls[1].id);
  CHECK(twins.message.calls[1].arguments == "{}");
}

TEST_CASE("reasoning and signatures go back as each provider wants them") {
  const auto delta = [](const char* text) { return delta_event(json::parse(text).as_object()); };
  const TestServer server{in_turn(
      {delta(
           R"({"reasoning_content":"a","reasoning_details":[{"type":"reasoning.text","index":0,"text":"a"}]})") +
           delta(
               R"({"reasoning_content":"b","reasoning_details":[{"type":"reasoning.text","index":0,"text":"b"}]})") +
           delta(R"({"reasoning_details":[{"type":"reasoning.text","index":0,"signature":"s"},
                                          {"type":"reasoning.encrypted","data":"e"}]})") +
           delta(
               R"({"tool_calls":[{"index":0,"extra_content":{"google":{"thought_signature":"g"}}}]})") +
           call_reply("list_files", "{}"),
       text_reply("Done.")})};
  Rig rig;
  ChatCompletionsModel model{{.model = "m", .base_url = server.url()}};
  CHECK(rig.run(model).text == "Done.");

  CHECK(texts_at(rig.events_of("reasoning_delta"), "text") == Strings{"a", "b"});
  CHECK(server.requests().at(1).parsed().at("messages").at(1) == json::parse(R"({
    "role": "assistant", "content": null, "reasoning_content": "ab",
    "reasoning_details": [{"type": "reasoning.text", "index": 0, "text": "ab", "signature": "s"},
                          {"type": "reasoning.encrypted", "data": "e"}],
    "tool_calls": [{"id": "call_1", "type": "function", "function": {"name": "list_files", "arguments": "{}"},
                    "extra_content": {"google": {"thought_signature": "g"}}}]})"));
}

}  // namespace tenter::test
