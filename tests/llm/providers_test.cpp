#include "providers/quirks.hpp"
#include "support/api_streams.hpp"
#include "support/strict_provider.hpp"

namespace tenter::test {
namespace {

using Turns = std::vector<ModelTurn>;

const ModelTurn done{"Done."};
const ModelTurn listing{.tool = "list_files"};

std::unique_ptr<Model> model_at(const StrictProvider& server, std::string_view provider = "openai",
                                const std::string& name = "m") {
  return model_of(provider, {.model = name, .base_url = server.url()});
}

/// Gives the arguments that it got.
Tool echo_tool(std::string name, const std::string& schema = R"({"type":"object"})") {
  return {std::move(name), "", json::parse(schema), [](const Invocation& call) -> Task<ToolResult> {
            co_return ToolResult{json::serialize(call.args())};
          }};
}

}  // namespace

TEST_CASE("a gateway's pointer to Responses is followed once, and reasoning stays on") {
  const StrictProvider server{{.takes_tools_only_in_responses = true}, Turns{listing, done}};
  ChatCompletionsModel model{{.model = "m", .base_url = server.url(), .reasoning_effort = "high"}};
  Rig rig;
  CHECK(rig.run(model).text == "Done.");
  CHECK(rig.events_of("retry").empty());
  CHECK_THAT(server.requests().back().body,
             has(R"("effort":"high")") && has("encrypted_content\":"));

  CHECK(Rig{}.run(model).text == "Done.");
  CHECK(server.refusals() == 1);
}

TEST_CASE("a pointer to a route that is missing is explained, and not remembered") {
  const StrictProvider server{{.takes_tools_only_in_responses = true, .has_responses_route = false},
                              Turns{done}};
  const auto model = model_at(server);
  for (int run = 0; run < 2; ++run)
    CHECK_THAT(Rig{}.run(*model).error, has("Function tools") && has("no route for Responses"));
  CHECK(server.requests().size() == 4);
}

TEST_CASE("OpenAI's own host is known to need Responses, and no other is") {
  CHECK(known_quirks("chat", "api.openai.com", "m").needs_responses);
  CHECK(known_quirks("responses", "api.openai.com", "m").takes_cache_key);
  for (const char* host : {"127.0.0.1", "api.openai.com.test"})
    CHECK_FALSE(known_quirks("chat", host, "gpt-5.6").needs_responses);
}

TEST_CASE("an empty reply does not break the requests after it") {
  const std::string provider = GENERATE("openai", "anthropic", "responses");
  const StrictProvider server{{}, Turns{{GENERATE("", " ")}, done}};
  const auto model = model_at(server, provider);
  Rig rig;
  rig.run(*model);
  rig.state.add_prompt("More.");
  CHECK(rig.run(*model).text == "Done.");
  CHECK(server.refusals() == 0);
}

TEST_CASE("a note after a result reaches a model that wants a reply in between") {
  const auto [name, refusals] =
      GENERATE(table<std::string, std::size_t>({{"Devstral-Small", 0}, {"renamed", 1}}));
  const StrictProvider server{{.refuses_user_after_tool = true}, Turns{listing, listing, done}};
  Rig rig;
  rig.hooks.register_hook(session_hook(Timing::before_model, "note", [](const SessionContext&) {
    return Guidance{}.with_context("Note.");
  }));
  CHECK(rig.run(*model_at(server, "openai", name)).text == "Done.");
  CHECK(server.requests().back().parsed().at("messages").as_array().back().at("content") ==
        "Note.");
  CHECK(server.refusals() == refusals);
}

TEST_CASE("a session that began on another model goes on") {
  const ProviderRules rules = GENERATE(ProviderRules{.needs_nine_character_ids = true},
                                       ProviderRules{.needs_reasoning_content = true},
                                       ProviderRules{.needs_thought_signatures = true});
  const StrictProvider server{rules, Turns{listing, done}};
  Rig rig;
  rig.model.calls("list_files").says("Listed.");
  rig.run();
  rig.state.add_prompt("More.");
  CHECK(rig.run(*model_at(server)).text == "Done.");
  CHECK(server.refusals() == 1);
}

TEST_CASE("a model that does not reason is not asked for its reasoning again") {
  const StrictProvider server{{.reasons = false}, Turns{listing, done}};
  const auto model = model_at(server, "responses");
  for (int run = 0; run < 2; ++run) CHECK(Rig{}.run(*model).text == "Done.");
  CHECK(server.refusals() == 1);
}

TEST_CASE("another organisation's reasoning is left out for good, and the history kept") {
  const std::string provider = GENERATE("responses", "anthropic");
  const StrictProvider first{{.organisation = "former"}, Turns{listing, {"Listed."}}};
  const StrictProvider second{{.organisation = "present"}, Turns{listing, done}};
  Rig rig;
  rig.run(*model_at(first, provider));
  for (int run = 0; run < 2; ++run) {
    rig.state.add_prompt("More.");
    CHECK(rig.run(*model_at(second, provider)).text == "Done.");
  }
  CHECK(second.refusals() == 1);
  CHECK_THAT(second.requests().back().body,
             has("Listed.") && has("_former0") && !has(R"("former")") && has(R"("present")"));
}

TEST_CASE("the output cap starts high and falls to the one that is named") {
  const std::int64_t cap = GENERATE(64'000, 32'000, 4096);
  const StrictProvider server{{.output_cap = cap}, Turns{listing, done}};
  const auto model = model_at(server, "anthropic");
  for (int run = 0; run < 2; ++run) CHECK(Rig{}.run(*model).text == "Done.");
  CHECK(server.requests().back().parsed().at("max_tokens") == cap);
  CHECK(server.refusals() == (cap == 64'000 ? 0 : 1));
}

TEST_CASE("the default output cap gives way in a small context") {
  const TestServer server{[](const Request& request, Peer& peer) {
    const std::int64_t cap = request.parsed().at("max_tokens").as_int64();
    if (cap + 1500 <= 32'768) return peer.stream(message_of(text_block(0, "Done.")));
    peer.respond(400, fmt::format("This model's maximum context length is 32768 tokens. However, "
                                  "you requested {} tokens (1500 in the messages, {} in the "
                                  "completion).",
                                  cap + 1500, cap));
  }};
  MessagesModel model{{.model = "m", .base_url = server.url()}};
  CHECK(Rig{}.run(model).text == "Done.");
  CHECK(server.requests().at(1).parsed().at("max_tokens") == 32'768 / 5);
  CHECK(Rig{}.run(model).text == "Done.");
  CHECK(server.requests().at(2).parsed().at("max_tokens") == 64'000);
}

TEST_CASE("only Claude behind a router is asked to cache, and only while that is taken") {
  const auto [name, is_taken, is_sent, refusals] = GENERATE(table<std::string, bool, bool, int>({
      {"anthropic/claude-sonnet-5", true, true, 0},
      {"anthropic/claude-sonnet-5", false, false, 1},
      {"google/gemini-3", true, false, 0},
  }));
  const StrictProvider server{{.takes_cache_control_in_chat = is_taken}, Turns{listing, done}};
  CHECK(Rig{}.run(*model_at(server, "openai", name)).text == "Done.");
  CHECK(server.requests().back().parsed().contains("cache_control") == is_sent);
  CHECK(std::cmp_equal(server.refusals(), refusals));
}

TEST_CASE("a schema that a provider would refuse is repaired, and the tool gets its own names") {
  const std::string provider = GENERATE("openai", "anthropic", "responses");
  const StrictProvider server{
      {}, [](std::size_t number, const Request& request) -> ModelTurn {
        if (number > 0) return done;
        json::value tool = request.parsed().at("tools").as_array().back();
        if (tool.as_object().contains("function")) tool = json::value(tool.at("function"));
        const json::value& schema =
            tool.at(tool.as_object().contains("parameters") ? "parameters" : "input_schema");
        const json::string& name = schema.at("required").at(0).as_string();
        const json::string& inner =
            schema.at("properties").at(name).at("required").at(0).as_string();
        return {.tool = "odd",
                .arguments = fmt::format(R"({{"{}":{{"{}":[1]}}}})", name.c_str(), inner.c_str())};
      }};
  Rig rig;
  rig.tools.add(echo_tool("odd", R"({"type": "object", "required": ["$filter"], "properties": {
    "$filter": {"type": "object", "required": ["ids[]"], "properties": {"ids[]": {"type": "array"}}},
    "type": {"anyOf": [{"type": "array", "items": [{"type": "array"}]}]}}})"));
  CHECK(rig.run(*model_at(server, provider)).text == "Done.");
  CHECK(rig.results() == Strings{R"({"$filter":{"ids[]":[1]}})"});
  CHECK(server.refusals() == 0);
}

TEST_CASE("of too many tools the standard ones stay, and the user hears which do not") {
  const StrictProvider server{{}, Turns{listing, done}};
  Rig rig;
  const ToolSet standard = std::exchange(rig.tools, {});
  for (int i = 0; i < 130; ++i) rig.tools.add(echo_tool(fmt::format("tool_{}", i)));
  for (const Tool& tool : standard.all()) rig.tools.add(tool);

  CHECK(rig.run(*model_at(server)).text == "Done.");
  CHECK(server.requests().back().parsed().at("tools").as_array().size() == 128);
  for (const Tool& tool : standard.all())
    CHECK_THAT(server.requests().back().body, has(R"("name":")" + tool.name()));
  CHECK_THAT(rig.log.text(), has("at most 128 tools") && has("tool_129") && !has("tool_119"));
}

TEST_CASE("null is no arguments, and a malformed call gets another try") {
  const std::string line =
      R"({"error":{"message":"Failed to call a function. Please adjust your prompt.",)"
      R"("type":"invalid_request_error","code":"tool_use_failed","status_code":400}})";
  const TestServer server{
      [&, in_stream = GENERATE(true, false)](const Request& request, Peer& peer) {
        if (request.number > 0)
          return peer.stream(request.number == 1 ? call_reply("list_files", "null")
                                                 : text_reply("Done."));
        in_stream ? peer.stream("event: error\ndata: " + line + "\n\n") : peer.respond(400, line);
      }};
  ChatCompletionsModel model{{.model = "m", .base_url = server.url()}};
  Rig rig;
  CHECK(rig.run(model).text == "Done.");
  CHECK(rig.outcomes() == Strings{"ok"});
}

TEST_CASE("a reply that was broken off never counts as an answer") {
  const auto chat = [](const char* reason, const char* native = "") {
    return delta_event({{"content", "Half"}}) +
           fmt::format(
               R"(data: {{"choices":[{{"finish_reason":"{}","native_finish_reason":"{}"}}]}})"
               "\n\ndata: [DONE]\n\n",
               reason, native);
  };
  const auto incomplete = [](const std::string& reason) {
    return events(R"([{"type":"response.output_text.delta","delta":"Half"},{"type":
      "response.incomplete","response":{"incomplete_details":{"reason":")" +
                  reason + R"("}}}])");
  };
  const auto [provider, stream, complaint] =
      GENERATE_COPY(table<std::string, std::string, std::string>({
          {"anthropic", message_of(text_block(0, "Half"), "refusal"), "content filter"},
          {"anthropic", message_of(text_block(0, "Half"), "novel"), "unknown reason \"novel\""},
          {"openai", chat("sensitive"), "content filter"},
          {"openai", chat("stop", "RECITATION"), "content filter"},
          {"openai", chat("network_error"), "tried 2 times"},
          {"openai", chat("stop", "MALFORMED_FUNCTION_CALL"), "tried 2 times"},
          {"openai", chat("model_context_window_exceeded"), "context filled up"},
          {"openai", chat("novel"), "unknown reason \"novel\""},
          {"openai", chat("eos", "novel"), ""},
          {"responses", incomplete("content_filter"), "content filter"},
          {"responses", incomplete("novel"), "unknown reason \"novel\""},
      }));
  CAPTURE(stream);
  const TestServer server{in_turn({stream})};
  Rig rig;
  rig.limits.max_retries = 1;
  const RunResult result = rig.run(*model_of(provider, {.model = "m", .base_url = server.url()}));
  CHECK(result.status == (complaint.empty() ? RunStatus::completed : RunStatus::failed));
  CHECK_THAT(result.error, has(complaint));
}

TEST_CASE("reasoning is counted once, wherever the server counts it") {
  const int completion = GENERATE(10, 50);
  const TestServer server{in_turn(
      {delta_event({{"content", "Done."}}, "stop") +
       fmt::format(
           R"(data: {{"usage":{{"prompt_tokens":100,"completion_tokens":{},"total_tokens":150,)"
           R"("completion_tokens_details":{{"reasoning_tokens":40}}}}}})"
           "\n\n",
           completion)})};
  ChatCompletionsModel model{{.model = "m", .base_url = server.url()}};
  CHECK(Rig{}.run(model).usage == Usage{100, 50});
}

}  // namespace tenter::test
