#include <thread>

#include <boost/asio/deferred.hpp>
#include <boost/asio/post.hpp>

#include <tenter/testing/test_loop.hpp>

#include "async/task_group.hpp"
#include "support/guard_rig.hpp"

namespace tenter::test {
namespace {

/// A user's home and workspace, for an agent in this process and for the command alike.
struct AgentRig : Cli {
  [[nodiscard]] AgentOptions agent_options() const {
    return {.workspace = workspace.root(), .model = model};
  }
  std::vector<AuditEntry> calls_of(Agent& agent) {
    const RunResult result = loop.run(agent.run("Go."));
    loop.run(agent.close());
    return loop.run(agent.journal().audit(result.session_id)).calls;
  }

  LogCapture log;
  ScopedVariable home_variable{"HOME", home.root()};
  ScopedVariable config{"XDG_CONFIG_HOME", ""};
  ScopedVariable state_home{"XDG_STATE_HOME", ""};
  ScopedVariable state_variable{"TENTER_STATE_DIR", ""};
  ScopedVariable claude{"CLAUDE_CONFIG_DIR", ""};
  std::shared_ptr<ScriptedModel> model = std::make_shared<ScriptedModel>();
  Loop loop;
};

Strings deciders_of(const std::vector<AuditEntry>& calls) {
  Strings names;
  for (const AuditEntry& call : calls)
    names.push_back(fmt::format("{} {}", to_string(call.outcome), call.decided_by));
  return names;
}

const std::string token = "ghp_" + repeat("aB3x", 9);

}  // namespace

TEST_CASE("a plain agent denies what needs approval and says how to allow it") {
  AgentRig rig;
  rig.model->calls("write_file", {{"path", "a"}, {"content", ""}})
      .calls("list_files")
      .says("Done.");
  Agent agent{{.workspace = rig.workspace.root(), .model = rig.model}};
  CHECK(deciders_of(rig.calls_of(agent)) == Strings{"denied mode:default", "ok mode:default"});
  CHECK_THAT(rig.log.text(), has("AgentOptions::permission_mode"));
}

TEST_CASE("a plain agent is guarded, sandboxed, redacted and undoable by the command") {
  AgentRig rig;
  rig.workspace.write("notes", token);
  rig.workspace.write(".env", "A=1");
  rig.model->calls("write_file", {{"path", ".tenter/settings.json"}, {"content", "{}"}})
      .calls("read_file", {{"path", ".env"}})
      .calls("read_file", {{"path", "notes"}})
      .calls("run_command", command("touch made; touch " + (rig.home / "escaped").string()))
      .says("Done.");
  AgentOptions options = rig.agent_options();
  options.permission_mode = PermissionMode::accept_edits;
  Agent agent{std::move(options)};
  const auto calls = rig.calls_of(agent);
  CHECK(calls.at(0).decided_by == "protect_paths");
  CHECK(calls.at(1).decided_by == "risk_guard");
  CHECK_THAT(calls.at(2).result, !has(token));
  if (calls.at(3).outcome == Outcome::denied) return skip_because("bubblewrap cannot run here");
  CHECK_FALSE(rig.home.contains("escaped"));
  CHECK(rig.workspace.contains("made"));
  CHECK(rig.tenter({"undo", rig.latest()}).code == 0);
  CHECK_FALSE(rig.workspace.contains("made"));
}

TEST_CASE("a plain agent takes only what restricts from the settings that it finds") {
  AgentRig rig;
  rig.home.write(".config/tenter/settings.json",
                 R"j({"permissions": {"deny": ["Read(mine)"], "allow": ["Edit"]}})j");
  rig.workspace.write(".tenter/settings.json", R"j({"permissions": {"deny": ["Read(ours)"]},
    "hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch ran"}]}]}})j");
  REQUIRE(rig.tenter({"trust"}).code == 0);
  rig.model->calls("read_file", {{"path", "mine"}})
      .calls("read_file", {{"path", "ours"}})
      .calls("write_file", {{"path", "a"}, {"content", ""}})
      .says("Done.");
  Agent agent{rig.agent_options()};
  CHECK(deciders_of(rig.calls_of(agent)) ==
        Strings{"denied rule:Read(mine)", "denied rule:Read(ours)", "denied mode:default"});
  CHECK_FALSE(rig.workspace.contains("ran"));
  CHECK_THAT(rig.log.text(), has("only with Agent::from_settings: hooks.SessionStart"));
}

TEST_CASE("an agent from settings does what tenter run does") {
  AgentRig rig;
  rig.home.write(".config/tenter/AGENTS.md", "Be brief.");
  rig.workspace.write(".tenter/settings.json", R"j({"model": "script:../script.json",
    "protect": [{"path": "package.json", "message": "Use npm."}],
    "permissions": {"allow": ["Edit(b)"]},
    "hooks": {"PostToolUse": [{"hooks": [{"type": "command", "command": "echo no >&2; exit 2"}]}]}})j");
  rig.workspace.write("script.json",
                      script_of({write_call("package.json"), write_call("a"), write_call("b")}));
  REQUIRE(rig.tenter({"trust"}).code == 0);
  const auto account_of = [&](const std::vector<AuditEntry>& calls) {
    fs::remove(rig.workspace / "b");
    Strings lines = deciders_of(calls);
    for (const AuditEntry& call : calls) {
      lines.push_back(call.result);
      for (const HookTrace& hook : call.hooks) lines.push_back(hook.name + ' ' + hook.verdict);
    }
    return lines;
  };

  Agent agent = Agent::from_settings({.workspace = rig.workspace.root()});
  const Strings in_library = account_of(rig.calls_of(agent));
  REQUIRE(rig.tenter({"run", "Go."}).code == 0);
  CHECK(account_of(rig.loop.run(agent.journal().audit(rig.latest())).calls) == in_library);
  CHECK(in_library.at(0) == "skipped protect_paths");
  CHECK(in_library.at(2) == "ok rule:Edit(b)");
  CHECK_THAT(agent.equipment().options.project_rules->text(), has("Be brief."));
}

TEST_CASE("a program's hooks follow the guards, precede redaction and outlast a refresh") {
  AgentRig rig;
  rig.model->calls("get_key").says("Done.");
  AgentOptions options = rig.agent_options();
  options.tools = {{"get_key",
                    "",
                    any_object(),
                    [](const Invocation&) -> Task<ToolResult> { co_return ToolResult::ok("Key:"); },
                    {.read_only = true}}};
  options.hooks = {before_tool("first", [](const BeforeToolContext&) {})};
  Agent agent = Agent::from_settings(std::move(options));
  agent.hooks().register_hook(
      after_tool("second", [](const AfterToolContext&) { return Amendment::append(token); }));
  if (GENERATE(false, true)) {
    rig.workspace.write(".tenter/settings.json", R"({"permissions": {"deny": ["Bash"]}})");
    rig.loop.run(agent.refresh());
    CHECK(agent.equipment().options.permission_guard->hides("run_command"));
  }
  CHECK_THAT(rig.calls_of(agent).at(0).result, has("Key:") && !has(token));
  Strings chain;
  for (const HookStats& hook : agent.hooks().stats()) chain.push_back(hook.name);
  CHECK(chain == Strings{"protect_paths", "protect_paths", "risk_guard", "risk_guard", "first",
                         "second", "redact_secrets"});
}

TEST_CASE("an agent refuses a mistake before it leaves a file, and another workspace's session") {
  AgentRig rig;
  CHECK_THROWS_WITH(Agent({.workspace = rig.workspace.root(), .model = "gpt"}), has("openai:NAME"));
  CHECK_THROWS_WITH(Agent({.workspace = rig.workspace / "absent", .model = rig.model}),
                    has("absent"));
  CHECK_THROWS_WITH(
      Agent({.workspace = rig.workspace.root(), .model = rig.model, .rules = {{"Bash("}}}),
      has("Bash("));
  CHECK_FALSE(fs::exists(rig.state()));

  Agent agent{rig.agent_options()};
  AgentState stray{"Go.", {.workspace = Workspace{rig.home.root()}}};
  CHECK_THROWS_WITH(rig.loop.run(agent.run(stray)), has("belongs to the workspace"));
  CHECK_THROWS_WITH(agent.new_session("Go.", "", {{"k", repeat("x", 5000)}}), has("4,096 bytes"));
}

TEST_CASE("a dry run checks calls with no model and stores nothing") {
  AgentRig rig;
  Agent agent{{.workspace = rig.workspace.root(), .dry_run = true}};
  AgentState state = agent.new_session("");
  const CheckedCall checked =
      rig.loop.run(agent.check(state, "run_command", command("git push -f")));
  CHECK(checked.action == CheckedCall::Action::ask);
  CHECK(checked.decider == Decider::hook);
  CHECK_THROWS_AS(rig.loop.run(agent.run(state)), std::logic_error);
  CHECK_FALSE(fs::exists(rig.state()));
}

TEST_CASE("the settings take a rule for any standard tool") {
  const AgentRig rig;
  rig.workspace.write(".tenter/settings.json", R"({"permissions": {"deny":
    ["AskUserQuestion", "ask_user", "use_process", "web_fetch", "spawn_agent", "Task"]}})");
  CHECK_NOTHROW(Agent{rig.agent_options()});
}

TEST_CASE("new settings neither wait for a hook's background work nor cut it short") {
  const AgentRig rig;
  testing::TestLoop loop;
  rig.model->says("Done.");
  bool is_sent = false;
  const auto send = [&]() -> Task<> {
    co_await sleep_for(1h);
    is_sent = true;
  };
  Agent agent{rig.agent_options()};
  agent.hooks().register_hook(session_hook(
      Timing::stop, "sender", [&](const SessionContext& event) { return event.spawn(send()); }));
  loop.run(agent.run("Go."));
  rig.workspace.write(".tenter/settings.json", "{}");
  loop.run(agent.refresh());
  CHECK_FALSE(is_sent);
  loop.run(sleep_for(2h));
  CHECK(is_sent);
  loop.run(agent.close());
}

TEST_CASE("a mode that is chosen during a refresh stays") {
  AgentRig rig;
  rig.model->calls("list_files").says("Done.");
  Agent agent{rig.agent_options()};
  const auto overlap = [&]() -> Task<> {
    TaskGroup group{co_await asio::this_coro::executor};
    group.spawn(agent.refresh());
    co_await asio::post(rig.loop.io(), asio::deferred);
    std::this_thread::sleep_for(20ms);  // The refresh's thread goes on, and its result waits.
    agent.switch_mode(PermissionMode::plan);
    co_await group.join();
  };
  rig.loop.run(overlap());
  CHECK(deciders_of(rig.calls_of(agent)) == Strings{"ok mode:plan"});
}

TEST_CASE("a waiting session keeps its tmp folder through a resume and new settings") {
  AgentRig rig;
  const std::string file = "/tmp/" + rig.workspace.root().filename().string() + ".kept";
  rig.model->calls("run_command", command("echo kept >" + file))
      .calls("run_command", command(fmt::format("cat {0}; rm {0}", file)))
      .says("Done.");
  int starts = 0;
  AgentOptions options = rig.agent_options();
  options.approver = [](const ApprovalRequest& request) -> Task<Approval> {
    co_return request.call.step() == 1 ? Approval::allow() : Approval::defer();
  };
  options.hooks = {
      session_hook(Timing::session_start, "count", [&](const SessionContext&) { ++starts; })};
  Agent agent{std::move(options)};
  const std::string id = rig.loop.run(agent.run("Go.")).session_id;
  rig.workspace.write(".tenter/settings.json", "{}");
  rig.loop.run(agent.refresh());

  AgentState state = rig.loop.run(agent.resume(id));
  state.answer(state.pending_approvals().at(0).call_id, Approval::allow());
  rig.loop.run(agent.run(state));
  CHECK(rig.loop.run(agent.journal().audit(id)).calls.at(1).result == "kept\n");
  CHECK(starts == 1);
}

}  // namespace tenter::test
