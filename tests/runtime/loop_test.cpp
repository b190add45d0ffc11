#include "support/support.hpp"

namespace tenter::test {
namespace {

/// Notes "+id" and "-id" around a wait of `ms`.
Tool tracing_tool(const char* name, Strings& trace, bool read_only) {
  return {name,
          "",
          any_object(),
          [&trace](const Invocation& call) -> Task<ToolResult> {
            const std::string id{call.string_arg("id")};
            trace.push_back('+' + id);
            co_await sleep_for(call.args().at("ms").as_int64() * 1ms);
            trace.push_back('-' + id);
            co_return ToolResult::ok(id);
          },
          {.read_only = read_only}};
}

Task<> run_session(Rig& rig, int& completed) {
  AgentState state{"Go."};
  const RunResult result =
      co_await run_agent(state, rig.model, rig.tools, {.hook_manager = &rig.hooks});
  if (result.status == RunStatus::completed && state.messages()[2]->text == "shared") ++completed;
}

}  // namespace

TEST_CASE("a run reports its events in order") {
  Rig rig;
  rig.hooks.register_hook(
      before_tool("broken", [](const Invocation&) { throw std::runtime_error{"boom"}; }));
  rig.emitter.subscribe([](const Event&) { throw std::runtime_error{"a broken listener"}; });
  rig.model.says("Writing.")
      .and_calls("write_file", {{"path", "a.txt"}, {"content", "hi"}})
      .says("Done.");
  const RunResult result = rig.run();

  CHECK(result.status == RunStatus::completed);
  CHECK(result.text == "Done.");
  CHECK(result.steps == 2);
  CHECK(rig.workspace.read("a.txt") == "hi");
  CHECK(texts_at(rig.events, "type") == Strings{"run_started", "text_delta", "message",
                                                "tool_started", "hook_failed", "tool_finished",
                                                "text_delta", "message", "run_finished"});
  CHECK(texts_at(rig.events, "session_id") == Strings(9, result.session_id));
}

TEST_CASE("a later prompt continues the session") {
  Rig rig;
  rig.model.says("One.").says("Two.");
  rig.run();
  rig.state.add_prompt("Again.");
  const RunResult second = rig.run();
  CHECK(second.text == "Two.");
  CHECK(second.steps == 1);
  CHECK(texts_at(rig.events_of("message"), "step") == Strings{"1", "2"});
}

TEST_CASE("mistakes and exceptions become results that the model can act on") {
  Rig rig;
  rig.tools.add(
      {"throws", "", any_object(), [](const Invocation&) -> Task<ToolResult> { throw 42; }});
  rig.hooks.register_hook(
      before_tool("spoiler", [](const Invocation&) { return Verdict::rewrite({{"path", 1}}); },
                  {.matcher = "Glob"}));
  rig.model.calls("reed_file")
      .calls("read_file", {{"file", "a"}})
      .calls("throws")
      .calls("list_files")
      .says("Done.");
  CHECK(rig.run().status == RunStatus::completed);
  CHECK(rig.outcomes() == Strings(4, "error"));
  CHECK_THAT(rig.results()[0], has("Unknown tool") && has("read_file"));
  CHECK_THAT(rig.results()[1], has(R"("path" is missing)"));
  CHECK_THAT(rig.results()[3], has("spoiler") && has("Invalid arguments"));
}

TEST_CASE("a result reaches the model and the events only as the hooks leave it") {
  Rig rig;
  rig.workspace.write("key", "SECRET");
  rig.hooks.register_hook(
      after_tool("redact", [](const Invocation&) { return Amendment::replace("***"); }));
  rig.model.calls("read_file", {{"path", "key"}}).says("Done.");
  rig.run();
  CHECK(rig.results() == Strings{"***"});
  for (const json::object& event : rig.events) CHECK_THAT(json::serialize(event), !has("SECRET"));
}

TEST_CASE("a custom tool's flood is cut and its bytes made text") {
  Rig rig;
  rig.limits.max_result_bytes = 1000;
  rig.tools.add({"flood", "", any_object(), [](const Invocation&) -> Task<ToolResult> {
                   co_return ToolResult::ok("\xFF" + repeat("x", 5000));
                 }});
  rig.model.calls("flood").says("Done.");
  rig.run();
  CHECK(rig.results()[0].size() < 1200);
  CHECK_THAT(rig.results()[0], has("\uFFFD") && has("4001 bytes omitted"));
}

TEST_CASE("neighbouring reads overlap and results keep the order of asking") {
  Rig rig;
  Strings trace;
  rig.tools = {tracing_tool("read", trace, true), tracing_tool("write", trace, false)};
  rig.model.calls("read", {{"id", "a"}, {"ms", 200}})
      .and_calls("read", {{"id", "b"}, {"ms", 0}})
      .and_calls("write", {{"id", "c"}, {"ms", 5}})
      .and_calls("write", {{"id", "d"}, {"ms", 5}})
      .and_calls("read", {{"id", "e"}, {"ms", 0}})
      .says("Done.");
  rig.run();
  CHECK(trace == Strings{"+a", "+b", "-b", "-a", "+c", "-c", "+d", "-d", "+e", "-e"});
  CHECK(rig.results() == Strings{"a", "b", "c", "d", "e"});
}

TEST_CASE("cancelling kills the command and gives every call a result") {
  Rig rig;
  rig.model.calls("run_command", {{"command", "echo $$ >pid; exec sleep 600"}})
      .and_calls("write_file", {{"path", "a"}, {"content", ""}})
      .says("Done.");
  rig.loop.cancel_when_written(rig.workspace / "pid");

  CHECK(rig.run().status == RunStatus::cancelled);
  CHECK(process_ends(rig.workspace.read("pid")));
  CHECK(rig.outcomes() == Strings{"cancelled", "cancelled"});
  CHECK(rig.run().text == "Done.");
  CHECK_FALSE(rig.workspace.contains("a"));
}

TEST_CASE("steps and tokens are limited") {
  Rig rig;
  const bool reports_usage = GENERATE(true, false);
  rig.workspace.write("f", repeat("x", 1000));
  for (int i = 0; i < 200; ++i) {
    rig.model.replies({.usage = reports_usage ? std::optional<Usage>{{90, 10}} : std::nullopt})
        .and_calls("read_file", {{"path", "f"}});
  }
  const RunResult by_steps = rig.run();
  CHECK(by_steps.status == RunStatus::limit);
  CHECK(by_steps.steps == 100);
  CHECK(rig.results().size() == 100);

  rig.limits.token_budget = 250;
  const RunResult by_tokens = rig.run();
  CHECK_THAT(by_tokens.error, has("250 tokens"));
  CHECK(by_tokens.steps == (reports_usage ? 3 : 1));
}

TEST_CASE("a model that repeats a failing call is stopped") {
  Rig rig;
  for (int i = 0; i < 10; ++i) {
    rig.model.calls("read_file", i % 2 == 0 ? json::object{{"path", "no"}, {"limit", 1}}
                                            : json::object{{"limit", 1}, {"path", "no"}});
    rig.model.calls("list_files");
  }
  const RunResult result = rig.run();
  CHECK(result.status == RunStatus::limit);
  CHECK(result.steps == 9);
  CHECK_THAT(result.error, has("read_file"));
}

TEST_CASE("a test that keeps failing between edits is no loop") {
  Rig rig;
  for (int i = 0; i < 8; ++i) {
    rig.model.calls("run_command", {{"command", "false"}})
        .calls("write_file", {{"path", "a"}, {"content", std::to_string(i)}});
  }
  rig.model.says("Done.");
  CHECK(rig.run().status == RunStatus::completed);
}

TEST_CASE("replies that the output limit cuts off end the run as a limit") {
  Rig rig;
  const bool in_a_call = GENERATE(true, false);
  for (int i = 0; i < 10; ++i)
    rig.model.replies({.stop = StopReason::length, .call_cut_off = in_a_call});
  const RunResult result = rig.run();
  CHECK(result.status == RunStatus::limit);
  CHECK(result.steps == (in_a_call ? 5 : 1));
}

TEST_CASE("a state serves one run at a time") {
  Rig rig;
  rig.model.says("Done.");
  asio::co_spawn(rig.loop.io(), run_agent(rig.state, rig.model, {}),
                 [](const std::exception_ptr&, const RunResult&) {});
  CHECK_THROWS_AS(rig.run(), std::logic_error);
  rig.loop.io().run();
  CHECK(rig.state.messages().size() == 2);
}

TEST_CASE("two thousand sessions share one loop and one audit file") {
  Rig rig;
  rig.workspace.write("f", "shared");
  rig.hooks.register_hook(before_tool("waits", [](const Invocation&) { return sleep_for(5ms); }));
  rig.hooks.register_hook(audit_log_hook(rig.workspace / "audit.jsonl"));
  rig.model.calls("read_file", {{"path", "f"}}).says("Done.");
  int completed = 0;
  for (int i = 0; i < 2000; ++i)
    asio::co_spawn(rig.loop.io(), run_session(rig, completed), [](const std::exception_ptr&) {});
  rig.loop.io().run();

  CHECK(completed == 2000);
  const Strings ids = texts_at(json_lines(rig.workspace.read("audit.jsonl")), "session_id");
  CHECK(ids.size() == 2000);
  CHECK(std::set(ids.begin(), ids.end()).size() == 2000);
}

TEST_CASE("a refused call is a loop even with commands in between") {
  Rig rig;
  rig.hooks.register_hook(protect_paths_hook({{"a", ""}}));
  for (int i = 0; i < 10; ++i) {
    rig.model.calls("write_file", {{"path", "a"}, {"content", ""}})
        .calls("run_command", {{"command", "true"}});
  }
  CHECK(rig.run().steps == 9);
}

TEST_CASE("a reply that the provider's filter stopped fails the run") {
  Rig rig;
  rig.model.replies({.message = {.text = "Half"}, .stop = StopReason::filtered});
  CHECK(rig.run().status == RunStatus::failed);
}

}  // namespace tenter::test
