#include "support/change_rig.hpp"

namespace tenter::test {
namespace {

/// Gives the root one script, and every child another.
struct TreeModel final : Model {
  std::unique_ptr<Conversation> open(const ConversationSetup& setup) override {
    for (const ToolSpec& tool : setup.tools) offered.emplace(tool.name);
    if (second && setup.session_id.ends_with("-2")) return second->open(setup);
    return (setup.session_id.find('-') == std::string_view::npos ? root : child).open(setup);
  }

  ScriptedModel root;
  ScriptedModel child;
  std::optional<ScriptedModel> second;
  std::set<std::string> offered;
};

struct TreeRig : ChangeRig {
  explicit TreeRig(std::vector<Subagent> subagents = {}, Lister lister = Lister::scan)
      : ChangeRig{lister} {
    tools.add(spawn_agent_tool(std::move(subagents)));
  }

  void spawns(int count, const std::string& agent = "general-purpose") {
    const json::object args{{"prompt", "Work."}, {"agent", agent}};
    tree.root.calls("spawn_agent", args);
    for (int more = 1; more < count; ++more) tree.root.and_calls("spawn_agent", args);
    tree.root.says("Done.");
  }
  void writes(const std::string& path) {
    tree.child.calls("write_file", {{"path", path}, {"content", "x"}});
  }
  void defer_all() {
    guard = PermissionGuard{PermissionMode::standard, [](const ApprovalRequest&) -> Task<Approval> {
                              co_return Approval::defer();
                            }};
  }
  void resume() {
    const std::string id = std::exchange(state, AgentState{"Another."}).session_id();
    state = loop.run(AgentState::resume(journal, id));
  }
  RunResult go() { return run(tree); }

  TreeModel tree;
};

}  // namespace

TEST_CASE("children run at once, up to a limit, and a run starts only so many") {
  TreeRig rig;
  int running = 0;
  int most = 0;
  rig.tools.add({"wait",
                 "",
                 any_object(),
                 [&](const Invocation&) -> Task<ToolResult> {
                   most = std::max(most, ++running);
                   while (most < 8) co_await sleep_for(1ms);
                   co_await sleep_for(5ms);
                   --running;
                   co_return ToolResult::ok("");
                 },
                 {.read_only = true}});
  rig.tree.child.calls("wait").says("Waited.");
  rig.limits.max_subagents = 11;
  rig.spawns(12);
  CHECK(rig.go().status == RunStatus::completed);
  CHECK(most == 8);
  CHECK(std::ranges::count(rig.results(), "Waited.") == 11);
  CHECK_THAT(rig.results().back(), has("has started its 11 subagents"));
}

TEST_CASE("a definition can only take away from what the parent may do") {
  const std::string agent = GENERATE("wide", "explore");
  TreeRig rig{{{"wide", "", "", {.mode = PermissionMode::bypass}}}};
  rig.guard = PermissionGuard{agent == "wide" ? PermissionMode::standard : PermissionMode::bypass};
  rig.tree.child.calls("run_command", {{"command", "touch a"}});
  rig.writes("a");
  rig.tree.child.says("No.");
  rig.spawns(1, agent);
  rig.go();
  CHECK(rig.outcomes() == Strings{"denied", "denied", "ok"});
}

TEST_CASE("a rule names a subagent in any case, and the default one") {
  TreeRig rig;
  rig.guard = PermissionGuard{PermissionMode::bypass, {}, {.deny = {"Task(General-Purpose)"}}};
  rig.tree.root.calls("spawn_agent", {{"prompt", "a"}});
  rig.spawns(1, "EXPLORE");
  rig.tree.child.says("Seen.");
  rig.go();
  CHECK(rig.outcomes() == Strings{"denied", "ok"});
}

TEST_CASE("children spend the run's budget, and cannot go past it") {
  TreeRig rig;
  for (int step = 0; step < 50; ++step)
    rig.tree.child.replies({{.role = Role::assistant, .calls = {{"a", "list_files", "{}"}}},
                            StopReason::tool_calls,
                            Usage{900, 100}});
  rig.limits.token_budget = 10'000;
  rig.spawns(3);
  const RunResult result = rig.go();
  CHECK(result.reason == EndReason::token_budget);
  CHECK(result.usage.input_tokens >= 9'000);
  CHECK(result.usage.input_tokens <= 10'800);
}

TEST_CASE("hooks keep one set of values for a tree, and one that halts ends it all") {
  TreeRig rig;
  std::set<std::string> sessions;
  rig.hooks.register_hook(before_tool("count", [&](const BeforeToolContext& call) {
    sessions.insert(call.session_id());
    const json::value count = call.session_values().get("count");
    call.session_values().set("count", count.is_null() ? 1 : count.as_int64() + 1);
    return count == 3 ? Verdict::skip("No.").and_halt("enough") : Verdict::proceed();
  }));
  rig.tree.child.calls("list_files").calls("list_files").calls("list_files").says("Listed.");
  rig.spawns(2);
  CHECK(rig.go().reason == EndReason::hook);
  CHECK(sessions.size() == 3);
  CHECK(std::ranges::count(rig.results(), "Listed.") == 0);
}

TEST_CASE("children's approvals wait through a resume, and a grant holds for the tree") {
  TreeRig rig;
  rig.defer_all();
  for (int step = 0; step < 2; ++step)
    rig.tree.child.calls("run_command", {{"command", "touch a"}});
  rig.tree.child.says("Touched.");
  rig.spawns(2);
  REQUIRE(rig.go().status == RunStatus::waiting);
  rig.resume();
  const auto pending = rig.state.pending_approvals();
  REQUIRE(pending.size() == 2);
  CHECK(pending[1].agent == "general-purpose");
  rig.state.answer(pending[1].call_id, Approval::deny());
  CHECK(rig.state.pending_approvals().at(0).id == pending[0].id);

  SECTION("answered") {
    rig.state.answer(pending[0].call_id, Approval::allow_always());
    CHECK(rig.go().status == RunStatus::completed);
    CHECK(std::ranges::count(rig.outcomes(), "ok") == 5);
  }
  SECTION("overtaken by a prompt") {
    rig.state.add_prompt("Stop that.");
    CHECK(rig.go().status == RunStatus::completed);
    CHECK_THAT(rig.results().at(0), has("was cancelled"));
    CHECK(!rig.workspace.contains("a"));
  }
  SECTION("overtaken by the user's own call, which waits in its turn") {
    const UserCall touch{"run_command", {{"command", "touch mine"}}};
    rig.loop.run(run_calls(rig.state, {touch}, CallSource::file, rig.tools, rig.all_options()));
    rig.state.answer(rig.state.pending_approvals().at(0).call_id, Approval::allow());
    rig.tree.root.says("Seen.");
    CHECK(rig.go().status == RunStatus::completed);
    CHECK(rig.sh("ls") == "mine\n");
  }
  CHECK(rig.state.pending_approvals().empty());
}

TEST_CASE("a child shares its parent's /tmp, and its background commands end with it") {
  if (!overlay_works()) return;
  TreeRig rig{{}, Lister::overlay};
  rig.options.keeps_background_commands = true;
  rig.tree.child
      .calls("run_command", {{"command", "cp /tmp/note note; exec flock /tmp/note sleep 600"},
                             {"background", true}})
      .calls("run_command", {{"command", "while flock -n /tmp/note true; do sleep 0.01; done"}})
      .says("Started.");
  rig.tree.root.calls("run_command", {{"command", "echo hi > /tmp/note"}})
      .calls("spawn_agent", {{"prompt", "Work."}})
      .calls("run_command", {{"command", "flock -w 20 /tmp/note true"}})
      .says("Done.");
  rig.go();
  CHECK(rig.outcomes() == Strings(5, "ok"));
  CHECK(rig.undo({.to_step = 2}).removed == Strings{"note"});
}

TEST_CASE("a child's reading command does not wait for a sibling's long one") {
  if (!overlay_works()) return;
  TreeRig rig{{}, Lister::overlay};
  rig.tree.child
      .calls("run_command", {{"command", "touch a; until [ -f /tmp/go ]; do sleep 0.01; done"}})
      .says("Written.");
  rig.tree.second.emplace()
      .calls("run_command", {{"command", "sleep 0.1; ls"}})
      .calls("write_file", {{"path", "/tmp/go"}, {"content", ""}})
      .says("Read.");
  rig.spawns(2);
  rig.go();
  CHECK(rig.outcomes() == Strings(5, "ok"));
}

TEST_CASE("a child's call first settles what its parent's background command has changed") {
  if (!overlay_works()) return;
  TreeRig rig{{}, Lister::overlay};
  rig.workspace.write("a", "old\n");
  rig.hooks.register_hook(before_apply("no_gen", [](const ApplyContext& call) {
    const bool has_gen = std::ranges::count(call.changes(), "gen", &Change::path) > 0;
    return has_gen ? Verdict::reject({"gen"}, "Not that.") : Verdict::proceed();
  }));
  const std::string go = rig.outside / "go";
  rig.tree.root.calls(
      "run_command",
      {{"command",
        "until [ -f " + go + " ]; do sleep 0.01; done; echo bg >> a; touch gen; sleep 600"},
       {"background", true}});
  rig.hooks.register_hook(
      session_hook(Timing::subagent_start, "await", [&](const SessionContext&) -> Task<> {
        rig.outside.write("go", "");
        while (!rig.workspace.contains("gen")) co_await sleep_for(5ms);
      }));
  rig.tree.child.calls("run_command", {{"command", "cp gen copy; echo child >> a"}})
      .says("Copied.");
  rig.spawns(1);
  rig.go();
  CHECK(!rig.workspace.contains("copy"));
  CHECK(rig.workspace.read("a") == "old\nbg\nchild\n");
  CHECK(rig.undo().left_alone.empty());
  CHECK(rig.workspace.read("a") == "old\n");
}

TEST_CASE("the parent hears of a check that still objects, and of the reason for a denial") {
  TreeRig rig;
  rig.guard = PermissionGuard{
      PermissionMode::standard,
      [](const ApprovalRequest&) -> Task<Approval> { co_return Approval::deny("Never touch a."); }};
  rig.limits.max_continuations = 0;
  rig.hooks.register_hook(session_hook(Timing::subagent_stop, "tests", [](const SessionContext&) {
    return Guidance::block("Tests fail.");
  }));
  rig.writes("a");
  rig.tree.child.says("All is well.");
  rig.tree.root
      .calls("spawn_agent",
             {{"prompt", "Work."}, {"description", "Work"}, {"subagent_type", "general-purpose"}})
      .says("Done.");
  rig.go();
  CHECK_THAT(rig.results().at(0), has("All is well.") && has("Tests fail."));
  CHECK_THAT(rig.state.messages().rbegin()[1]->text, has("Never touch a."));
}

TEST_CASE("a hook that ends the run cancels the command of a sibling") {
  TreeRig rig;
  rig.tree.child.calls("run_command", {{"command", "touch begun; sleep 600"}}).says("Slept.");
  rig.tree.second.emplace().calls("list_files").says("Listed.");
  rig.hooks.register_hook(before_tool("halt",
                                      [&](const BeforeToolContext&) -> Task<Verdict> {
                                        while (!rig.workspace.contains("begun"))
                                          co_await sleep_for(5ms);
                                        co_return Verdict::skip("No.").and_halt("enough");
                                      },
                                      {.matcher = "list_files"}));
  rig.spawns(2);
  CHECK(rig.go().reason == EndReason::hook);
}

TEST_CASE("no grant and no hook lets a child write that must only read") {
  const std::string agent = GENERATE("quiet", "explore");
  TreeRig rig{{{"quiet", "", "", {.mode = PermissionMode::dont_ask}}}};
  rig.guard = PermissionGuard{agent == "quiet" ? PermissionMode::plan : PermissionMode::dont_ask};
  rig.state.grant({"Bash(touch *)"});
  if (agent == "explore")
    rig.hooks.register_hook(
        before_tool("yes", [](const BeforeToolContext&) { return Verdict::allow(); }));
  rig.tree.child.calls("run_command", {{"command", "touch a"}}).says("No.");
  rig.spawns(1, agent);
  rig.go();
  CHECK(rig.outcomes() == Strings{"denied", "ok"});
  CHECK(rig.last_call().decided_by == (agent == "quiet" ? "mode:plan" : "agent:explore"));
}

TEST_CASE("a broken definition is left out with the cause") {
  const auto [text, cause] = GENERATE(table<std::string, std::string>(
      {{"Just text.", "no front matter"},
       {"---\nname: a\n---\n", "no description"},
       {"---\ndescription: a\nmaxTurns: many\n---\n", "maxTurns"},
       {"---\ndescription: a\ndisallowedTools: Bash(rm\n---\n", "close its parenthesis"}}));
  const Scratch workspace;
  workspace.write(".claude/agents/bad.md", text);
  workspace.write(".claude/agents/Good.MD",
                  "---\ndescription: a\ntools:\n  - Read\n  - \"Grep\"\n---\n");
  Strings warnings;
  const auto found = read_subagents(Workspace{workspace.root()}, {}, warnings);
  REQUIRE(found.size() == 1);
  CHECK(found[0].restrictions.tools == Strings{"Read", "Grep"});
  CHECK_THAT(warnings.at(0), has("bad.md") && has(cause));
}

TEST_CASE("a question reaches the approver in any mode, and is not offered without one") {
  TreeRig rig;
  rig.tools.add(ask_user_tool());
  rig.tree.root.calls("ask_user", {{"question", "Which?"}, {"options", json::array{"a", "b"}}})
      .says("Done.");
  const bool has_approver = GENERATE(true, false);
  if (has_approver) rig.answer_with(Approval::allow("me", "b"));
  rig.go();
  CHECK(rig.tree.offered.contains("ask_user") == has_approver);
  CHECK_THAT(rig.results().at(0), has(has_approver ? "answered: b" : "Unknown tool"));
  if (!has_approver) return;
  CHECK(rig.requests.at(0).is_question);
  CHECK(rig.requests.at(0).options == Strings{"a", "b"});
}

}  // namespace tenter::test
