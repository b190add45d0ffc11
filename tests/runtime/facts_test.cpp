// Why a run ended and who decided a call are data.
#include <tenter/testing/scripted_run.hpp>

#include "store/store.hpp"
#include "support/mcp_rig.hpp"
#include "support/support.hpp"

namespace tenter::test {
namespace {

using testing::ScriptedRun;

Hook blocker(Timing timing, HookOptions options = {}) {
  return session_hook(
      timing, "quota", [](const SessionContext&) { return Guidance::block("over quota"); },
      std::move(options));
}

}  // namespace

TEST_CASE("a result says why its run ended") {
  using enum EndReason;
  const EndReason reason =
      GENERATE(answered, refused, model_error, content_filter, max_steps, token_budget, repeats,
               output_limit, hook, prompt_blocked, cancelled);
  const LogCapture log;
  ScriptedRun test;
  const std::map<EndReason, StopReason> stops{{answered, StopReason::end},
                                              {refused, StopReason::refusal},
                                              {content_filter, StopReason::filtered},
                                              {output_limit, StopReason::length}};
  if (stops.contains(reason))
    test.model.replies({.message = {.text = "x"}, .stop = stops.at(reason)});
  for (int step = 0; step < 9 && reason != model_error; ++step) test.model.calls("no_such_tool");
  if (reason == max_steps) test.options.limits.max_steps = 2;
  if (reason == token_budget) test.options.limits.token_budget = 1;
  if (reason == hook) test.hooks.register_hook(blocker(Timing::before_model));
  if (reason == prompt_blocked) test.hooks.register_hook(blocker(Timing::user_prompt_submit));
  if (reason == cancelled) {
    test.hooks.register_hook(session_hook(Timing::before_model, "slow",
                                          [](const SessionContext&) { return sleep_for(20s); }));
    test.loop.cancel_after(10s);
  }

  const RunResult result = test.run();
  CHECK(to_string(result.reason) == to_string(reason));
  CHECK(result.status == status_of(reason));
  CHECK(text_at(test.events.back(), "reason") == to_string(reason));
  for (const json::object& event : test.events) CHECK_THAT(text_at(event, "time"), has("T"));
}

TEST_CASE("a call's record says what decided it, whatever the names") {
  const LogCapture log;
  ScriptedRun test;
  const PermissionGuard guard{
      PermissionMode::standard,
      [](const ApprovalRequest&) -> Task<Approval> { co_return Approval::allow("mode:odd"); },
      {.deny = {"Read(denied)"}}};
  test.options.permission_guard = &guard;
  test.hooks.register_hook(
      before_tool("validation", [](const BeforeToolContext&) { return Verdict::skip("No."); },
                  {.matcher = "search"}));
  test.model.calls("search", {{"pattern", "x"}})
      .and_calls("read_file", {{"path", "denied"}})
      .and_calls("list_files")
      .and_calls("run_command", {{"command", "touch a; exit 3"}})
      .and_calls("read_file")
      .and_calls("read_file", {{"path", "/etc/passwd"}})
      .says("Done.");
  test.run();

  Strings deciders;
  for (const AuditEntry& call : test.calls) deciders.emplace_back(to_string(call.decider));
  CHECK(deciders == Strings{"hook", "rule", "mode", "approver", "validation", "workspace"});
  CHECK(test.calls.at(3).needed_approval);
  CHECK(test.calls.at(3).exit_code == 3);
  CHECK(test.read("a") == "");
}

TEST_CASE("a before_model hook can stop the request") {
  const LogCapture log;
  ScriptedRun test;
  const bool throws = GENERATE(false, true);
  const auto fail = [](const SessionContext&) { throw std::runtime_error{"no quota service"}; };
  test.hooks.register_hook(
      throws ? session_hook(Timing::before_model, "quota", fail, {.on_failure = OnFailure::block})
             : blocker(Timing::before_model));
  test.model.says("Never.");
  const RunResult result = test.run();
  CHECK(result.status == RunStatus::limit);
  CHECK(result.steps == 0);
  CHECK_THAT(result.error,
             has("\"quota\" stopped the request") && has(throws ? "failed" : "over quota"));
}

TEST_CASE("a skip for now does not count as repeating a refused call") {
  ScriptedRun test;
  test.hooks.register_hook(before_tool(
      "rate", [](const BeforeToolContext&) { return Verdict::skip_for_now("Try again."); }));
  for (int step = 0; step < 8; ++step) test.model.calls("list_files");
  test.model.says("Done.");
  CHECK(test.run().reason == EndReason::answered);
}

TEST_CASE("a run warns of a matcher that fits none of its tools") {
  const LogCapture log;
  ScriptedRun test;
  test.hooks.register_hook(
      before_tool("typo", [](const BeforeToolContext&) {}, {.matcher = "run_comand"}));
  test.model.says("Done.");
  test.run();
  CHECK_THAT(log.text(), has("run_comand"));
}

TEST_CASE("a scripted run meets a hook's deadline in virtual time") {
  const LogCapture log;
  ScriptedRun test;
  test.hooks.register_hook(before_tool("hangs",
                                       [](const BeforeToolContext&) { return sleep_for(24h); },
                                       {.timeout = 1h, .on_failure = OnFailure::block}));
  test.write("src/a.txt", "before");
  test.model.calls("write_file", {{"path", "src/a.txt"}, {"content", "after"}}).says("Done.");
  test.run();
  CHECK(test.calls.at(0).outcome == Outcome::skipped);
  CHECK(test.read("src/a.txt") == "before");
  CHECK(test.read("src/b.txt") == std::nullopt);
}

TEST_CASE("check_call knows the tools of MCP servers and load_skill") {
  McpRig rig;
  rig.use(rig.test_server());
  const SkillSet skills{{{.name = "tidy", .description = "Tidies.", .body = "Tidy up."}}};
  rig.options.skills = &skills;
  const auto check = [&](const char* tool, json::object args) {
    return rig.loop.run(check_call(rig.state, rig.tools, tool, std::move(args), rig.all_options()));
  };
  CHECK(check("load_skill", {{"name", "tidy"}}).action == CheckedCall::Action::allow);
  CHECK(check("mcp__s__echo", {{"text", "x"}}).action == CheckedCall::Action::allow);
  CHECK(check("mcp__s__absent", {}).decider == Decider::validation);
  rig.close();
}

TEST_CASE("check_call leaves the session's values as they were") {
  ScriptedRun test;
  test.hooks.register_hook(before_tool("count", [](const BeforeToolContext& call) {
    const json::value before = call.session_values().get("n");
    call.session_values().set("n", before.is_null() ? 1 : before.as_int64() + 1);
    return Verdict::skip(json::serialize(call.session_values().get("n")));
  }));
  const CheckedCall checked = test.loop.run(
      check_call(test.state, test.tools, "list_files", {}, {.hook_manager = &test.hooks}));
  CHECK(checked.reason == "1");
  CHECK(checked.values == json::object{{"n", 1}});
  test.model.calls("list_files").says("Done.");
  test.run();
  CHECK(test.calls.at(0).result == "1");
}

TEST_CASE("an approval's granted rules and its hooks' context are shown without secrets") {
  const std::string token = "ghp_" + repeat("aB3x", 9);
  ScriptedRun test;
  const PermissionGuard guard{PermissionMode::bypass, [](const ApprovalRequest&) -> Task<Approval> {
                                co_return Approval::defer();
                              }};
  test.options.permission_guard = &guard;
  test.hooks.register_hook(before_tool("careful", [token](const BeforeToolContext&) {
    return Verdict::ask("Sure?").with_context("Known as " + token);
  }));
  test.hooks.register_hook(redact_secrets_hook());
  test.model.calls("run_command", {{"command", "GH_TOKEN=" + token + " touch a"}}).says("Done.");
  test.run();
  test.state.answer(test.state.pending_approvals().at(0).call_id, Approval::allow_always());
  test.run("");

  const AuditEntry& call = test.calls.at(0);
  CHECK_THAT(call.granted.at(0), has("touch a") && !has(token));
  CHECK(call.result.find("Known as") == call.result.rfind("Known as"));
  CHECK_THAT(call.result, has("Known as") && !has(token));
  const Journal journal = test.state.journal();
  const std::string& id = test.state.session_id();
  CHECK_THAT(test.loop.run(journal.audit(id, {.exact_args = true})).calls.at(0).granted.at(0),
             has(token));
  for (const Record& record : test.loop.run(JournalStore::of(journal)->read(id)).records) {
    if (const auto* asked = record.as<record::Asked>()) CHECK_THAT(asked->context, !has(token));
  }
}

}  // namespace tenter::test
