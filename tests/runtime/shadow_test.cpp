#include <tenter/tools/guard.hpp>

#include "support/stores.hpp"

namespace tenter::test {
namespace {

struct ShadowRig : Rig {
  ShadowRig() {
    state =
        AgentState{"Do the task.", {.journal = journal, .workspace = Workspace{workspace.root()}}};
    id = state.session_id();
  }

  /// A shadow hook that answers once `gate` is open.
  void add_late(const Verdict& verdict) {
    hooks.register_hook(
        before_tool("late",
                    [gate = gate, verdict](const BeforeToolContext& /*call*/) -> Task<Verdict> {
                      co_await gate.pass();
                      co_return verdict;
                    },
                    {.shadow = true}));
  }

  /// Each shadow hook's name, verdict and reason, once all have answered.
  Strings verdicts() {
    gate.open();
    CHECK(loop.run(hooks.drain()));
    const AuditTrail trail = loop.run(journal.audit(id));
    CHECK(trail.damage.empty());
    Strings all;
    for (const AuditEntry& call : trail.calls) {
      for (const HookTrace& hook : call.hooks) {
        if (hook.shadow) all.push_back(hook.name + ' ' + hook.verdict + ' ' + hook.reason);
      }
    }
    std::ranges::sort(all);
    return all;
  }

  void write(const char* path) { model.calls("write_file", {{"path", path}, {"content", path}}); }

  Scratch folder;
  Journal journal = each_journal(folder, true);
  std::string id;
  Gate gate;
};

}  // namespace

TEST_CASE("a shadow hook's late verdict is stored wherever its session is by then", "[store]") {
  ShadowRig rig;
  rig.add_late(Verdict::skip("No."));
  rig.write("a");
  rig.model.says("Done.");
  CHECK(rig.run().status == RunStatus::completed);
  CHECK(rig.workspace.read("a") == "a");

  const std::string where = GENERATE("in memory", "gone", "resumed");
  if (where != "in memory") rig.state = AgentState{"Another."};
  if (where == "resumed") rig.state = rig.loop.run(AgentState::resume(rig.journal, rig.id));
  CHECK(rig.verdicts() == Strings{"late skip No."});

  if (where == "gone") rig.state = rig.loop.run(AgentState::resume(rig.journal, rig.id));
  rig.state.add_prompt("Go on.");
  rig.model.says("Done again.");
  CHECK(rig.run().status == RunStatus::completed);
}

TEST_CASE("nothing that a shadow hook says or keeps reaches the call or the other hooks") {
  ShadowRig rig;
  const auto add = [&](const char* name, const Verdict& verdict) {
    rig.hooks.register_hook(before_tool(
        name, [verdict](const BeforeToolContext& /*call*/) { return verdict; }, {.shadow = true}));
  };
  add("asks", Verdict::ask("Sure?").with_context("Psst.").with_notice("Psst."));
  add("halts", Verdict::proceed().and_halt("Enough."));
  add("rewrites", Verdict::rewrite({{"path", "b"}}));
  rig.hooks.register_hook(before_tool(
      "throws", [](const BeforeToolContext& /*call*/) { throw std::runtime_error{"broken"}; },
      {.on_failure = OnFailure::block, .shadow = true}));
  rig.hooks.register_hook(before_tool(
      "keeps",
      [](const BeforeToolContext& call) {
        hide_files(call, {[](const fs::path& /*path*/) { return true; }, "of a shadow"});
        call.session_values().set("shadow", true);
        return Verdict::skip(json::serialize(call.session_values().get("real")));
      },
      {.shadow = true}));
  rig.hooks.register_hook(after_tool(
      "replaces", [](const AfterToolContext& /*call*/) { return Amendment::replace("Psst."); },
      {.on_failure = OnFailure::block,
       .redactor = [](std::string_view /*text*/) { return "Psst."s; },
       .shadow = true}));
  rig.hooks.register_hook(after_tool("real", [](const AfterToolContext& call) {
    CHECK(call.session_values().get("shadow").is_null());
    call.session_values().set("real", 1);
  }));
  rig.workspace.write("a.txt", "");
  rig.model.calls("list_files", {}).calls("list_files", {{"pattern", "*.txt"}}).says("Done.");

  CHECK(rig.run().status == RunStatus::completed);
  for (const std::string& result : rig.results()) CHECK(result == "a.txt\n");
  CHECK(rig.events_of("hook_failed").empty());
  CHECK(rig.events_of("hook_message").empty());
  CHECK(rig.loop.run(rig.hooks.redacted_output({"run_command", {}}, "live")) == "live");
  CHECK(rig.verdicts() == Strings{"asks ask Sure?", "asks ask Sure?", "halts halt Enough.",
                                  "halts halt Enough.", "keeps skip 1", "keeps skip null",
                                  "replaces replace ", "replaces replace ", "rewrites rewrite ",
                                  "rewrites rewrite ", "throws failed ", "throws failed "});
}

TEST_CASE("a shadow hook's values outlast a resume") {
  ShadowRig rig;
  rig.hooks.register_hook(before_tool("once",
                                      [](const BeforeToolContext& call) {
                                        if (!call.session_values().get("used").is_null())
                                          return Verdict::skip("Used.");
                                        call.session_values().set("used", true);
                                        return Verdict::proceed();
                                      },
                                      {.shadow = true}));
  for (const char* path : {"a", "b"}) {
    rig.write(path);
    rig.model.says("Done.");
    rig.run();
    rig.verdicts();
    rig.state = AgentState{"Another."};
    rig.state = rig.loop.run(AgentState::resume(rig.journal, rig.id));
    rig.state.add_prompt("Go on.");
  }
  CHECK(rig.verdicts() == Strings{"once proceed ", "once skip Used."});
}

TEST_CASE("a shadow hook reads a call's changes after later calls have replaced them") {
  ShadowRig rig;
  Strings files;
  rig.hooks.register_hook(before_apply("reads",
                                       [&](const ApplyContext& call) -> Task<Verdict> {
                                         co_await rig.gate.pass();
                                         const Change& change = call.changes().front();
                                         files.push_back(change.after().file);
                                         co_return Verdict::reject({change.path()},
                                                                   change.before().read() + " to " +
                                                                       change.after().read());
                                       },
                                       {.shadow = true}));
  for (const char* content : {"one", "two", "three"})
    rig.model.calls("write_file", {{"path", "a"}, {"content", content}});
  rig.model.says("Done.");
  rig.run();
  CHECK(rig.workspace.read("a") == "three");
  CHECK(rig.verdicts() ==
        Strings{"reads reject  to one", "reads reject one to two", "reads reject two to three"});
  for (const std::string& file : files) CHECK(!fs::exists(file));
}

TEST_CASE("a shadow hook that is behind misses calls, and a drain records what it cuts short") {
  ShadowRig rig;
  rig.hooks = HookManager{{.max_shadow_backlog = 2}};
  rig.hooks.register_hook(before_tool(
      "hangs", [](const BeforeToolContext& /*call*/) { return sleep_for(1h); }, {.shadow = true}));
  for (const char* path : {"a", "b", "c"}) rig.write(path);
  rig.model.says("Done.");
  rig.run();
  CHECK(rig.outcomes() == Strings{"ok", "ok", "ok"});
  CHECK(!rig.loop.run(rig.hooks.drain(0s)));
  CHECK(rig.verdicts() == Strings{"hangs cut_off ", "hangs cut_off ", "hangs dropped "});
  const HookStats stats = rig.hooks.stats().at(0);
  CHECK(stats.shadow);
  CHECK(stats.dropped == 1);
  CHECK(stats.failures == 0);
}

TEST_CASE("a walk over trails takes the sessions that match, the oldest first", "[store]") {
  ShadowRig rig;
  Strings ids;
  for (const char* tenant : {"acme", "other", "acme", "acme"}) {
    rig.state = AgentState{"Go.", {.journal = rig.journal, .tenant = tenant}};
    rig.model.says("Done.");
    ids.push_back(rig.run().session_id);
  }
  rig.loop.run(rig.journal.remove(ids[2]));
  const auto walk = [&](const TrailQuery& query) {
    Strings seen;
    rig.loop.run(rig.journal.for_each_trail(
        query, {}, [&](const SessionSummary& session, AuditTrail /*trail*/) -> Task<> {
          seen.push_back(session.session_id);
          co_return;
        }));
    return seen;
  };
  CHECK(walk({}) == Strings{ids[0], ids[1], ids[3]});
  CHECK(walk({.tenant = "acme"}) == Strings{ids[0], ids[3]});
  CHECK(walk({.workspace = "/elsewhere"}).empty());
  CHECK(walk({.since = std::chrono::system_clock::now() + 1h}).empty());
}

}  // namespace tenter::test
