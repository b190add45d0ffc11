#include "support/api_streams.hpp"

namespace tenter::test {
namespace {

/// A rig with a server that gives these streams in turn.
struct ApiRig : Rig {
  ApiRig(std::string_view provider, Strings streams)
      : server{in_turn(std::move(streams))},
        api{model_of(provider, {.model = "m", .base_url = server.url()})} {
    limits.max_retries = 0;
  }

  RunResult go() { return run(*api); }
  [[nodiscard]] json::array sent(std::size_t number, std::string_view list = "messages") const {
    return server.requests().at(number).parsed().at(list).as_array();
  }

  TestServer server;
  std::unique_ptr<Model> api;
};

const std::string done_stream = message_of(text_block(0, "Done."));

std::size_t count_of(const std::string& text, const std::string& part) {
  std::size_t count = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

Request first_request(std::string_view provider, ModelOptions options) {
  const TestServer server{any_api()};
  options.model = "m";
  options.base_url = server.url();
  Rig rig;
  rig.run(*model_of(provider, options));
  return server.requests().at(0);
}

}  // namespace

TEST_CASE("Messages gets its blocks back in order, and all results in one message") {
  ApiRig rig{
      "anthropic",
      {message_of(thinking_block(0, "s") + block(1, R"({"type":"redacted_thinking","data":"r"})") +
                  text_block(2, " ") + call_block(3, "a") + text_block(4, "And") +
                  call_block(5, "b", R"({\"path\": 1.50})")),
       done_stream}};
  rig.hooks.register_hook(
      session_hook(Timing::before_model, "note", [](const SessionContext& event) {
        return event.step() == 1 ? Guidance{}.with_context("Note.") : Guidance{};
      }));
  const RunResult result = rig.go();

  CHECK(result.usage == Usage{200, 20, 140, 50});
  CHECK(to_json(result).at("usage").at("cached_tokens") == 140);
  const json::array messages = rig.sent(1);
  REQUIRE(messages.size() == 3);
  CHECK(messages[1] == json::parse(R"({"role": "assistant", "content": [
    {"type": "thinking", "thinking": "Hm.", "signature": "s"}, {"type": "redacted_thinking", "data": "r"},
    {"type": "tool_use", "id": "a", "name": "list_files", "input": {}}, {"type": "text", "text": "And"},
    {"type": "tool_use", "id": "b", "name": "list_files", "input": {"path": 1.50}}]})"));
  const json::array& answers = messages[2].at("content").as_array();
  REQUIRE(answers.size() == 3);
  CHECK(answers[0].at("tool_use_id") == "a");
  CHECK(answers[1].at("is_error") == true);
  CHECK(answers[2].at("text") == "Note.");
}

TEST_CASE("each request extends the last byte for byte, also after a resume") {
  const auto [provider, opaque] = GENERATE(table<std::string, std::string>(
      {{"openai", "mused"}, {"anthropic", "signed"}, {"responses", "sealed"}}));
  const TestServer server{any_api()};
  const Scratch folder;
  Rig rig;
  rig.options.system_prompt = "Be brief.";
  rig.state = AgentState{"Go.", {.journal = Journal::sqlite(folder / "j.db")}};
  rig.run(*model_of(provider, {.model = "m-1", .base_url = server.url()}));

  const std::string id = rig.state.session_id();
  rig.state = AgentState{"Another."};
  rig.state = rig.loop.run(AgentState::resume(Journal::sqlite(folder / "j.db"), id));
  rig.state.add_prompt("More.");
  CHECK(rig.run(*model_of(provider, {.model = "m-1", .base_url = server.url()})).text == "Done.");

  const auto requests = server.requests();
  REQUIRE(requests.size() == 4);
  for (std::size_t i = 1; i < requests.size(); ++i) {
    const std::string& earlier = requests[i - 1].body;
    CHECK(requests[i].body.starts_with(earlier.substr(0, earlier.size() - 2)));
    CHECK(count_of(requests[i].body, opaque) == i);
  }
}

TEST_CASE("a session moves between providers, and each gets only its own reasoning") {
  const TestServer server{any_api()};
  Rig rig;
  for (const auto& [provider, name] : {std::pair{"openai", "deepseek-v4"},
                                       {"openai", "mistral-large"},
                                       {"anthropic", "m"},
                                       {"responses", "m"},
                                       {"openai", "deepseek-r2"}}) {
    CHECK(rig.run(*model_of(provider, {.model = name, .base_url = server.url()})).text == "Done.");
    rig.state.add_prompt("More.");
  }
  const auto requests = server.requests();
  CHECK_THAT(requests.at(2).body, !has("mused"));
  CHECK_THAT(requests.at(4).body, !has("mused"));
  CHECK_THAT(requests.at(6).body, !has("mused") && !has("signed"));
  CHECK_THAT(requests.at(8).body, !has("signed") && !has("sealed"));
  CHECK(count_of(requests.at(8).body, "mused") == 2);

  // Both Chat servers called theirs call_1, and Messages wants each id once.
  const json::array messages = requests.at(4).parsed().at("messages").as_array();
  const auto field = [&](std::size_t at, const char* key) {
    return messages.at(at).at("content").at(0).at(key);
  };
  CHECK(field(1, "id") != field(5, "id"));
  CHECK(field(1, "id") == field(2, "tool_use_id"));
  CHECK(field(5, "id") == field(6, "tool_use_id"));
}

TEST_CASE("another provider's odd ids and names are made acceptable") {
  const std::string provider = GENERATE("openai", "anthropic", "responses");
  const std::string id = "functions.read:0|" + repeat("x", 60);
  const TestServer server{any_api()};
  Rig rig;
  rig.model.replies({.message = {.calls = {{id, "no such.tool", "{broken"}}}}).says("");
  rig.run();
  rig.state.add_prompt("More.");
  rig.run(*model_of(provider, {.model = "m", .base_url = server.url()}));

  const std::string body = json::serialize(server.requests().at(0).parsed());
  CHECK_THAT(body, !has(id) && has(R"("name":"unnamed")") && !has(R"("text":"")"));
}

TEST_CASE("thinking is left out once what came before it has changed") {
  ApiRig rig{"anthropic",
             {message_of(thinking_block(0, "old") + text_block(1, "A")),
              message_of(thinking_block(0, "new") + call_block(1, "a")), done_stream}};
  rig.go();
  rig.options.system_prompt = "The rules have changed.";
  rig.state.add_prompt("More.");
  rig.go();
  CHECK_THAT(rig.server.requests().at(2).body,
             !has(R"("old")") && has(R"("new")") && has(R"("text":"A")"));
}

TEST_CASE("a refused signature is dropped, once") {
  const TestServer server{[](const Request& request, Peer& peer) {
    if (request.number == 0)
      return peer.stream(message_of(thinking_block(0, "s") + call_block(1, "a")));
    if (request.number == 2) return peer.stream(message_of(call_block(0, "b")));
    peer.respond(400, R"({"error":{"message":"The block is bound to a different conversation."}})");
  }};
  Rig rig;
  MessagesModel model{{.model = "m", .base_url = server.url()}};
  CHECK_THAT(rig.run(model).error, has("different conversation"));
  REQUIRE(server.requests().size() == 4);
  CHECK_THAT(server.requests()[1].body, has("signature"));
  CHECK_THAT(server.requests()[2].body, !has("signature") && has("tool_result"));
}

TEST_CASE("each way that a Messages reply can stop is honoured") {
  const auto first = [](const std::string& stop) {
    return Strings{
        message_of(text_block(0, "So") + call_block(1, "a", stop == "max_tokens" ? R"({\"pa)" : ""),
                   stop),
        done_stream};
  };
  ApiRig cut{"anthropic", first("max_tokens")};
  CHECK(cut.go().text == "Done.");
  CHECK(cut.outcomes().empty());
  CHECK_THAT(cut.server.requests().at(1).body, !has("tool_use") && has("output limit"));

  for (const char* stop :
       {"refusal", "schema_enforcement_failed", "model_context_window_exceeded"}) {
    ApiRig rig{"anthropic", first(stop)};
    CHECK(rig.go().status == RunStatus::failed);
    CHECK(rig.outcomes().empty());
  }

  ApiRig paused{"anthropic", {message_of(text_block(0, "So"), "pause_turn"), done_stream}};
  CHECK(paused.go().steps == 2);
  CHECK(paused.sent(1).back().at("role") == "assistant");

  ApiRig unended{"anthropic", {call_block(0, "a")}};
  CHECK_THAT(unended.go().error, has("before it was complete"));
}

TEST_CASE("an error inside a stream is retried only if it can pass") {
  const auto [provider, event, requests] = GENERATE(table<std::string, std::string, std::size_t>({
      {"anthropic", R"({"type":"error","error":{"type":"overloaded_error","message":"Busy"}})", 2},
      {"anthropic", R"({"type":"error","error":{"type":"invalid_request_error","message":"Busy"}})",
       1},
      {"responses", R"({"type":"error","code":"server_error","message":"Busy"})", 2},
      {"responses",
       R"({"type":"response.failed","response":{"error":{"code":"insufficient_quota","message":"Busy"}}})",
       1},
  }));
  ApiRig rig{provider, {events("[" + event + "]")}};
  rig.limits.max_retries = 1;
  CHECK_THAT(rig.go().error, has("Busy"));
  CHECK(rig.server.requests().size() == requests);
}

TEST_CASE("Responses gets its items back in order") {
  ApiRig rig{"responses",
             {response_of({reasoning_item, message_item, call_item}), response_of({message_item})}};
  CHECK(rig.go().usage == Usage{200, 20, 140, 0});
  const json::array input = rig.sent(1, "input");
  REQUIRE(input.size() == 5);
  CHECK(input[1] == json::parse(reasoning_item));
  CHECK(input[2] == json::parse(message_item));
  CHECK(input[3] == json::parse(call_item));
  CHECK(input[4].at("call_id") == "call_r");
  CHECK(rig.server.requests()[1].parsed().at("store") == false);
}

TEST_CASE("a reasoning item goes back only whole, and with what followed it") {
  ApiRig bare{"responses",
              {response_of({R"({"id":"rs_1","type":"reasoning","summary":[]})", call_item}),
               response_of({message_item})}};
  bare.go();
  CHECK_THAT(bare.server.requests().at(1).body, !has("rs_1") && !has("fc_1") && has("call_r"));

  const std::string half =
      R"({"type":"function_call","status":"incomplete","call_id":"c","name":"list_files","arguments":"{}"})";
  ApiRig cut{"responses",
             {response_of({reasoning_item, half}, "incomplete"), response_of({message_item})}};
  cut.go();
  CHECK(cut.outcomes().empty());
  CHECK_THAT(cut.server.requests().at(1).body, !has("rs_1"));
}

TEST_CASE("Responses items count once, wherever the server puts them") {
  const std::string ending = R"({"type":"response.completed","response":{"output":[)" +
                             message_item + ',' + call_item + "]}}]";
  const std::string start = GENERATE_COPY(
      as<std::string>{}, "[", R"([{"type":"response.output_text.delta","delta":"Done."},)",
      R"([{"type":"response.output_item.done","output_index":3,"item":)" + message_item +
          R"(},{"type":"response.output_item.done","output_index":7,"item":)" + call_item + "},");
  ApiRig rig{"responses", {events(start + ending), response_of({})}};
  rig.go();
  CHECK(rig.outcomes() == Strings{"ok"});
  CHECK(rig.state.messages()[1]->text == "Done.");
}

TEST_CASE("effort, the output cap, headers and body fields reach each API in its own words") {
  const ModelOptions options{
      .api_key = "key",
      .reasoning_effort = "high",
      .max_output_tokens = 99,
      .headers = {{"X-Team", "a"}, {"user-agent", "mine"}, {"ANTHROPIC-VERSION", "2023-06-01"}},
      .extra_body =
          json::parse(R"({"seed": 1, "stream_options": null, "reasoning": {"summary": "auto"}})")
              .as_object()};
  const auto [provider, expected] = GENERATE(table<std::string, std::string>({
      {"openai", R"({"max_tokens": 99, "reasoning_effort": "high"})"},
      {"anthropic",
       R"({"max_tokens": 99, "thinking": {"type": "adaptive"}, "output_config": {"effort": "high"},
                        "cache_control": {"type": "ephemeral"}})"},
      {"responses",
       R"({"max_output_tokens": 99, "reasoning": {"effort": "high", "summary": "auto"}})"},
  }));
  const Request request = first_request(provider, options);
  const json::object body = request.parsed();
  const json::value fields = json::parse(expected);
  for (const auto& [key, value] : fields.as_object()) CHECK(body.at(key) == value);
  CHECK(body.at("seed") == 1);
  CHECK_FALSE(body.contains("stream_options"));
  CHECK_THAT(request.head, has("X-Team: a\r") && has("Bearer key\r") && has("user-agent: mine") &&
                               !has("tenter") && has("2023-06-01") && !has("2026-10-21"));
}

TEST_CASE("options that would break a request are refused") {
  const auto make = [](ModelOptions options) {
    options.base_url = "http://127.0.0.1:1";
    return model_of("anthropic", options);
  };
  CHECK_THROWS_WITH(make({.headers = {{"X", "a\r\nY: b"}}}), has("line break"));
  CHECK_THROWS_WITH(make({.headers = {{"content-length", "1"}}}), has("leave it out"));
  CHECK_THROWS_WITH(make({.extra_body = {{"messages", 1}}}), has("leave it out"));
}

TEST_CASE("Messages finds its server and key as Anthropic's SDKs do") {
  const TestServer server{any_api()};
  const ScopedVariable no_key{"ANTHROPIC_API_KEY", ""};
  const ScopedVariable other_key{"OPENAI_API_KEY", "not-for-them"};
  {
    const ScopedVariable no_token{"ANTHROPIC_AUTH_TOKEN", ""};
    const ScopedVariable no_url{"ANTHROPIC_BASE_URL", ""};
    CHECK_THROWS_WITH(model_of("anthropic", {.model = "m"}), has("set ANTHROPIC_API_KEY"));
  }
  const ScopedVariable token{"ANTHROPIC_AUTH_TOKEN", "token"};
  const ScopedVariable url{"ANTHROPIC_BASE_URL",
                           fmt::format("http://127.0.0.1:{}/", server.port())};
  Rig{}.run(*model_of("anthropic", {.model = "m"}));
  CHECK_THAT(server.requests().at(0).head, has("POST /v1/messages ") && has("Bearer token") &&
                                               has("anthropic-version: 2026-10-21"));
}

}  // namespace tenter::test
