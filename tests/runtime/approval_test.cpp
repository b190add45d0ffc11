#include <random>

#include "support/support.hpp"

namespace tenter::test {
namespace {

Task<Approval> defer(const ApprovalRequest& /*request*/) {
  co_return Approval::defer();
}

void answer(Rig& rig, const Approval& approval) {
  rig.state.answer(rig.state.pending_approvals().at(0).call_id, approval);
}

/// Hooks that do anything on any pass, and a person who answers at once, later or after a restart.
class RandomSession {
 public:
  explicit RandomSession(unsigned seed) : random_{seed} {
    const Tool::Handler act = [this](const Invocation& call) -> Task<ToolResult> {
      CHECK(runs.emplace(call.call_id(), call.args()).second);
      co_return ToolResult::ok("done");
    };
    rig_.tools.add({"act", "", any_object(), act});
    rig_.tools.add({"look", "", any_object(), act, {.read_only = true}});
    const auto whim = [this](const Invocation& /*call*/) { return any_verdict(); };
    for (int hooks = 1 + pick(3); hooks > 0; --hooks) {
      const OnFailure on_failure = pick(4) == 0 ? OnFailure::block : OnFailure::proceed;
      rig_.hooks.register_hook(
          before_tool("before", whim, {.on_failure = on_failure, .guard = pick(2) == 0}));
    }
    if (pick(3) == 0) rig_.hooks.register_hook(permission_request("in a person's place", whim));
    rig_.guard = PermissionGuard{
        pick(2) == 0 ? PermissionMode::bypass : PermissionMode::accept_edits,
        [this](const ApprovalRequest& request) -> Task<Approval> {
          const std::string& id = request.call.call_id();
          CHECK_FALSE(answers.contains(id));
          CHECK(shown.try_emplace(id, request.call.args()).first->second == request.call.args());
          co_return pick(3) == 0 ? any_answer(id) : Approval::defer();
        }};
    rig_.model.calls("act").and_calls("look").and_calls("look").calls("act").says("Done.");
    rig_.limits.max_repeats = 100;
  }

  RunStatus run() {
    RunStatus status = rig_.run().status;
    for (int round = 0; status == RunStatus::waiting && round < 200; ++round) {
      if (pick(2) == 0) restart();
      for (const PendingApproval& pending : rig_.state.pending_approvals()) {
        CHECK(pending.args == shown.at(pending.call_id));
        if (pick(2) == 0) rig_.state.answer(pending.call_id, any_answer(pending.call_id));
      }
      status = rig_.run().status;
    }
    return status;
  }

  std::map<std::string, json::object> shown;
  std::map<std::string, bool> answers;
  std::map<std::string, json::object> runs;

 private:
  int pick(int choices) { return static_cast<int>(random_() % choices); }

  void restart() {
    const Journal journal = rig_.state.journal();
    const std::string id = rig_.state.session_id();
    rig_.state = AgentState{""};
    rig_.state = rig_.loop.run(AgentState::resume(journal, id));
  }

  Approval any_answer(const std::string& id) {
    return (answers[id] = pick(2) == 0) ? Approval::allow() : Approval::deny();
  }

  Verdict any_verdict() {
    const json::object stamped{{"stamp", random_()}};
    const int choice = pick(12);
    if (choice == 0) throw std::runtime_error{"broken"};
    if (choice == 1) return Verdict::skip("No.");
    if (choice < 4) return Verdict::proceed();
    if (choice < 6) return Verdict::rewrite(stamped);
    const Verdict verdict = choice < 8 ? Verdict::allow() : Verdict::ask("Sure?");
    return choice % 2 == 0 ? verdict : Verdict{verdict}.with_args(stamped);
  }

  std::mt19937 random_;
  Rig rig_;
};

}  // namespace

TEST_CASE("whatever hooks do, a denied call never runs and an approved one runs as it was shown") {
  std::map<bool, int> seen;
  for (unsigned seed = 1; seed <= 300; ++seed) {
    INFO("seed " << seed);
    RandomSession session{seed};
    REQUIRE(session.run() == RunStatus::completed);
    for (const auto& [id, args] : session.shown) {
      const bool allowed = session.answers.at(id);
      const auto ran = session.runs.find(id);
      if (ran != session.runs.end()) REQUIRE((allowed && ran->second == args));
      if (!allowed || ran != session.runs.end()) ++seen[allowed];
    }
  }
  CHECK(seen[true] > 100);
  CHECK(seen[false] > 100);
}

TEST_CASE("the audit of a denied call has the person, the hooks and the arguments as shown") {
  Rig rig;
  int passes = 0;
  rig.guard = PermissionGuard{PermissionMode::bypass, defer};
  rig.hooks.register_hook(before_tool("staging", [&](const Invocation&) {
    if (++passes > 1) throw std::runtime_error{"broken"};
    return Verdict::ask("Staging?").with_args({{"command", "touch staging"}});
  }));
  rig.model.calls("run_command", {{"command", "touch production"}}).says("Done.");
  rig.run();
  const bool allowed = GENERATE(false, true);
  answer(rig, allowed ? Approval::allow("ann") : Approval::deny("No.", "ann"));
  CHECK(rig.run().status == RunStatus::completed);
  CHECK_FALSE(rig.workspace.contains("production"));
  CHECK(rig.workspace.contains("staging") == allowed);

  const AuditEntry call =
      rig.loop.run(rig.state.journal().audit(rig.state.session_id())).calls.at(0);
  CHECK(call.outcome == (allowed ? Outcome::ok : Outcome::denied));
  CHECK(call.decided_by == "ann");
  CHECK(call.args.at("command") == "touch staging");
  CHECK(call.hooks.at(0).verdict == "ask");
  CHECK(call.hooks.back().verdict == (allowed ? "failed" : "ask"));
}

TEST_CASE("a hook or a new deny rule can still stop an approved call") {
  Rig rig;
  bool is_frozen = false;
  rig.guard = PermissionGuard{PermissionMode::standard, defer};
  rig.hooks.register_hook(before_tool("freeze", [&](const Invocation&) {
    return is_frozen ? Verdict::skip("Frozen.") : Verdict::proceed();
  }));
  rig.model.calls("run_command", {{"command", "touch a"}}).says("Done.");
  rig.run();
  answer(rig, Approval::allow());
  is_frozen = GENERATE(true, false);
  if (!is_frozen)
    rig.guard = PermissionGuard{PermissionMode::standard, {}, {.deny = {"Bash(touch *)"}}};
  rig.run();
  CHECK(rig.outcomes() == Strings{is_frozen ? "skipped" : "denied"});
  CHECK_FALSE(rig.workspace.contains("a"));
}

TEST_CASE("an approved edit is made only while it changes the lines that were shown") {
  Rig rig;
  rig.guard = PermissionGuard{PermissionMode::standard, defer};
  rig.workspace.write("a.conf", "x=off\n");
  rig.model
      .calls(
          "patch_file",
          {{"path", "a.conf"}, {"old_string", "off"}, {"new_string", "on"}, {"replace_all", true}})
      .says("Done.");
  rig.run();
  CHECK(rig.state.pending_approvals().at(0).diff == "@@ -1,1 +1,1 @@\n-x=off\n+x=on\n");
  answer(rig, Approval::allow());
  const auto [saved, expected] = GENERATE(table<std::string, std::string>(
      {{"# note\nx=off\n", "# note\nx=on\n"}, {"x=off\ny=off\n", "x=off\ny=off\n"}}));
  rig.workspace.write("a.conf", saved);
  rig.run();
  CHECK(rig.workspace.read("a.conf") == expected);
  CHECK_THAT(rig.results().at(0), has(saved == expected ? "has changed since" : "Patched"));
}

TEST_CASE("an approval does not follow a symlink that was made meanwhile") {
  Rig rig;
  rig.guard = PermissionGuard{PermissionMode::standard, defer};
  rig.model.calls("write_file", {{"path", "notes"}, {"content", "x"}}).says("Done.");
  rig.run();
  answer(rig, Approval::allow());
  fs::create_symlink("other", rig.workspace / "notes");
  rig.run();
  CHECK(rig.outcomes() == Strings{"error"});
  CHECK_FALSE(rig.workspace.contains("other"));
}

TEST_CASE("the diff of a file of secrets shows their names only") {
  Rig rig;
  rig.guard = PermissionGuard{PermissionMode::standard, defer};
  rig.hooks.register_hook(redact_secrets_hook());
  rig.workspace.write(".env", "PASSWORD=hunter2\nc2VjcmV0cw==\n");
  rig.model.calls("write_file", {{"path", ".env"}, {"content", "PORT=1\n"}});
  rig.run();
  CHECK_THAT(rig.state.pending_approvals().at(0).diff,
             has("-PASSWORD=[REDACTED") && has("+PORT=1") && !has("hunter2") && !has("c2Vj"));
}

TEST_CASE("a rule holds while a rewrite still contains its command") {
  using Action = CheckedCall::Action;
  const auto [requested, rewritten, is_caught] = GENERATE(table<std::string, std::string, bool>({
      {"git push origin main", "proxy git push origin main", true},
      {"git push origin main", "proxy --trace 'git  push origin main' # 7", true},
      {"git status && git push", "proxy git status && proxy /usr/bin/git --no-pager push", true},
      {"git push \"$REMOTE\"", R"(proxy -c "git push \"$REMOTE\"")", true},
      {"cat private/key", "proxy cat private/key", true},
      {"echo x > private/key", "proxy 'echo x > private/key'", true},
      {"git status && git push", "proxy git status", false},
      {"npm install left-pad", "pnpm install left-pad", false},
      {"cat private/key", "cat public/key", false},
  }));
  INFO(requested << " as " << rewritten);
  const Strings rules{"Bash(git push *)", "Bash(npm install *)", "Read(private/**)"};
  const bool denies = GENERATE(true, false);
  Rig rig;
  rig.guard =
      PermissionGuard{PermissionMode::bypass,
                      {},
                      denies ? PermissionRules{.deny = rules} : PermissionRules{.ask = rules}};
  rig.hooks.register_hook(before_tool("proxy", [command = rewritten](const Invocation&) {
    return Verdict::allow().with_args({{"command", command}});
  }));
  const CheckedCall checked = rig.loop.run(
      check_call(rig.state, rig.tools, "run_command", {{"command", requested}}, rig.all_options()));
  const Action caught = denies ? Action::deny : Action::ask;
  CHECK(checked.action == (is_caught ? caught : Action::allow));
}

TEST_CASE("where only reading is allowed, a hook may rewrite a command to one that reads") {
  using Action = CheckedCall::Action;
  const auto [rewritten, action] =
      GENERATE(table<std::string, Action>({{"ls -l", Action::allow}, {"ls >list", Action::deny}}));
  Rig rig;
  rig.guard = PermissionGuard{PermissionMode::bypass}.restricted({.mode = PermissionMode::plan});
  rig.hooks.register_hook(before_tool("rewrite", [command = rewritten](const Invocation&) {
    return Verdict::allow().with_args({{"command", command}});
  }));
  const CheckedCall checked = rig.loop.run(
      check_call(rig.state, rig.tools, "run_command", {{"command", "ls"}}, rig.all_options()));
  CHECK(checked.action == action);
}

}  // namespace tenter::test
