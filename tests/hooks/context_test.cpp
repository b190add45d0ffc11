#include <tenter/testing/test_loop.hpp>
#include <tenter/testing/test_session.hpp>

#include "core/context_data.hpp"
#include "support/hook_rig.hpp"

namespace tenter::test {

using testing::TestSession;

TEST_CASE("every context tells of its session") {
  const Scratch folder;
  TestSession session{
      {.id = "s1", .tenant = "acme", .metadata = {{"team", "ops"}}, .workspace = folder.root()}};
  Strings seen;
  const auto watch = [&](const auto& context) {
    CHECK(context.workspace() == folder.root());
    seen.push_back(fmt::format("{} {} {}", context.session_id(), context.tenant(),
                               context.metadata().at("team")));
    context.session_values().set("count", seen.size());
  };
  HookManager hooks;
  hooks.register_hook(before_tool("a", watch));
  hooks.register_hook(after_tool("b", watch));
  hooks.register_hook(session_hook(Timing::stop, "c", watch));

  const Invocation call = session.call("write_file", {{"path", "a"}}, {.call_id = "c7", .step = 3});
  testing::run(hooks.execute_before_tool(call));
  testing::run(hooks.execute_after_tool(call, {}));
  testing::run(hooks.execute(session.event(Timing::stop)));
  CHECK(seen == Strings(3, "s1 acme ops"));
  CHECK(call.call_id() == "c7");
  CHECK(call.step() == 3);
  CHECK(session.values().get("count") == 3);
  CHECK(TestSession{}.values().get("count").is_null());
}

TEST_CASE("a session's values are bounded") {
  const SessionValues values = TestSession{}.values();
  CHECK_THROWS_WITH(values.set("big", json::string(70'000, 'x')), has("64 KiB"));
  CHECK_THROWS_WITH(values.set(repeat("k", 257), 1), has("256 bytes"));
  CHECK_THROWS_WITH(values.set("bytes", "\xFF"), has("UTF-8"));
  CHECK_THROWS_WITH(values.set("deep", json::parse(repeat("[", 17) + repeat("]", 17))),
                    has("16 levels"));
  for (int i = 0; i < 256; ++i) values.set(std::to_string(i), i);
  CHECK_THROWS_WITH(values.set("more", 1), has("256 keys"));
  values.set("0", "changed");
  values.set("1", nullptr);
  values.set("more", 1);
  CHECK(values.get("0") == "changed");
  CHECK(values.get("1").is_null());
}

TEST_CASE("a hook gets the parsed command") {
  HookManager hooks;
  hooks.register_hook(before_tool("no_curl", [](const BeforeToolContext& call) {
    const bool has_curl =
        std::ranges::count(call.parsed_command().commands, "curl", &shell::Command::program) > 0;
    return has_curl ? Verdict::skip("No curl.") : Verdict::proceed();
  }));
  CHECK(testing::run(hooks.execute_before_tool("run_command", {{"command", "sh -c 'env curl x'"}}))
            .skipped());
  CHECK_FALSE(
      testing::run(hooks.execute_before_tool("run_command", {{"command", "echo curl"}})).skipped());
}

TEST_CASE("a hook can tell a repeat") {
  std::vector<bool> repeats;
  HookManager hooks;
  const auto watch = [&](const BeforeToolContext& call) { repeats.push_back(call.is_repeat()); };
  hooks.register_hook(before_tool("guard", watch, {.guard = true}));
  hooks.register_hook(
      before_tool("rewriter", [](const Invocation&) { return Verdict::rewrite({{"a", 1}}); }));
  hooks.register_hook(before_tool("later", watch));
  testing::run(hooks.execute_before_tool("tool", {}));
  CHECK(std::exchange(repeats, {}) == std::vector{false, false, true});
  testing::run(hooks.execute_before_approved_tool({"tool", {}}));
  CHECK(repeats == std::vector{true, true});
}

TEST_CASE("an after_tool hook gets the details of a result that was amended") {
  Rig rig;
  std::vector<ResultDetails> details;
  rig.hooks.register_hook(
      after_tool("amends", [](const Invocation&) { return Amendment::replace("gone"); }));
  rig.hooks.register_hook(after_tool(
      "reads", [&](const AfterToolContext& call) { details.push_back(call.details()); }));
  rig.workspace.write("a", "1\n2\n");
  rig.model.calls("run_command", {{"command", "exit 3"}})
      .calls("run_command", {{"command", "sleep 60"}, {"timeout_ms", 1}})
      .calls("read_file", {{"path", "a"}, {"limit", 1}})
      .calls("write_file", {{"path", "a"}, {"content", ""}})
      .says("Done.");
  rig.run();
  REQUIRE(details.size() == 4);
  CHECK(details[0].exit_code == 3);
  CHECK((details[1].timed_out && !details[1].exit_code));
  CHECK(details[2].truncated);
  CHECK_THAT(details[2].note, has("use offset 2"));
  CHECK(details[3].replaced_file);
}

TEST_CASE("output that looks like a note of Tenter's reaches an external hook as it is") {
  HookRig rig;
  rig.watch("PostToolUse");
  rig.run_call("run_command", {{"command", "printf '[No output.]'"}});
  CHECK(rig.seen().at(0).at("tool_response").at("stdout") == "[No output.]");
}

TEST_CASE("an external hook is told the tenant and the approval") {
  HookRig rig;
  rig.watch("Notification");
  TestSession session{{.tenant = "acme", .metadata = {{"team", "ops"}}}};
  auto data =
      detail::SessionContextData::of(session.event(Timing::notification, "permission_prompt"));
  data.call = session.call("run_command", {{"command", "make"}});
  data.approval_id = "a1";
  rig.loop.run(rig.hooks.execute(detail::SessionContextData::context_of(data)));
  const json::object input = rig.seen().at(0);
  CHECK(input.at("tenant") == "acme");
  CHECK(input.at("metadata").at("team") == "ops");
  CHECK(input.at("approval_id") == "a1");
  CHECK(input.at("tool_use_id") == "call_1");
  CHECK(input.at("tool_name") == "Bash");
  CHECK(input.at("tool_input").at("command") == "make");
}

TEST_CASE("handlers and answers compile as people write them") {
  HookManager hooks;
  const Hook hook =
      before_tool("owner",
                  [text = std::make_unique<std::string>("Later.")](const Invocation&) {
                    const Verdict verdict = Verdict::skip_for_now(*text);
                    return verdict.with_context("Wait.");
                  },
                  {.timeout = 0.5s});
  hooks.register_hook(hook);
  const Decision decision = testing::run(hooks.execute_before_tool("tool", {}));
  CHECK(decision.text == "Later.");
  CHECK(decision.context == "Wait.");
  CHECK(decision.temporary);
  CHECK(hook.options().timeout / 1ms == 500);
  CHECK(Duration{Timeout{std::chrono::hours::max()}} == Duration::max());
}

TEST_CASE("a matcher that names no tool is warned of once") {
  Rig rig;
  const auto add = [&](const char* matcher) {
    rig.hooks.register_hook(before_tool("hook", [](const Invocation&) {}, {.matcher = matcher}));
  };
  for (const char* fine :
       {"", "Bash", "nothing|read_file", "WebFetch", "mcp__git__log", "load_skill", "x.*"})
    add(fine);
  rig.hooks.warn_of_unmatched(rig.tools);
  CHECK(rig.log.text().empty());
  add("run_comand");
  rig.hooks.warn_of_unmatched(rig.tools);
  rig.hooks.warn_of_unmatched(rig.tools);
  CHECK_THAT(rig.log.text(), has(R"(hook (8) will not run, because its matcher "run_comand")"));
  CHECK(std::ranges::count(rig.log.text(), '\n') == 1);
  CHECK(rig.hooks.stats()[0].name == "hook");
  CHECK(rig.hooks.stats()[1].name == "hook (2)");
}

}  // namespace tenter::test
