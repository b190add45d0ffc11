#include "support/support.hpp"

namespace tenter::test {
namespace {

using Action = Verdict::Action;

struct ChainRig {
  /// Adds a hook that notes "name:argument" and gives `verdict`.
  void answers(const std::string& name, const Verdict& verdict, HookOptions options = {}) {
    hooks.register_hook(before_tool(
        name,
        [this, name, verdict](const BeforeToolContext& call) {
          seen.push_back(name + ':' + std::string{call.string_arg("v")});
          return verdict;
        },
        std::move(options)));
  }

  Decision before(const char* tool = "tool") {
    return loop.run(hooks.execute_before_tool(tool, {{"v", "old"}}));
  }
  std::string after() {
    return loop.run(hooks.execute_after_tool("tool", {}, ToolResult::ok("raw")));
  }

  LogCapture log;
  Strings seen;
  HookManager hooks;
  Loop loop;
};

Verdict rewrite_to(const char* value) {
  return Verdict::rewrite({{"v", value}});
}

}  // namespace

TEST_CASE("hooks of every form are awaited one after another") {
  ChainRig rig;
  rig.hooks.register_hook(before_tool("slow", [&](const BeforeToolContext&) -> Task<Verdict> {
    co_await sleep_for(5ms);
    rig.seen.emplace_back("slow");
    co_return Verdict::proceed();
  }));
  rig.hooks.register_hook(
      before_tool("plain", [&](const auto& call) { rig.seen.push_back(call.tool()); }));
  rig.hooks.register_hook(before_tool("watcher", [&](const Invocation&) -> Task<> {
    rig.seen.push_back(co_await off_loop([] { return "watcher"s; }));
  }));
  CHECK(rig.before().action == Action::proceed);
  CHECK(rig.seen == Strings{"slow", "tool", "watcher"});
}

TEST_CASE("a skip ends the chain and gives the result") {
  ChainRig rig;
  rig.answers("a", Verdict::ask("sure?"));
  rig.answers("b", Verdict::skip("No."));
  rig.answers("c", Verdict::allow());
  const Decision decision = rig.before();
  CHECK(decision.skipped());
  CHECK(decision.text == "No.");
  CHECK(decision.decided_by == "b");
  CHECK(rig.seen == Strings{"a:old", "b:old"});
  CHECK(rig.hooks.stats()[1].skips == 1);
}

TEST_CASE("an exception of any type is logged by name and the chain goes on") {
  ChainRig rig;
  rig.hooks.register_hook(before_tool(
      "standard", [](const Invocation&) { throw std::runtime_error{"boom\n\x1b[2J"}; }));
  rig.hooks.register_hook(before_tool("odd", [](const Invocation&) -> Task<> {
    co_await sleep_for(1ms);
    throw 42;
  }));
  rig.answers("last", Verdict::proceed());
  CHECK_FALSE(rig.before().skipped());
  CHECK(rig.seen == Strings{"last:old"});
  CHECK_THAT(rig.log.text(),
             has("hook standard (before_tool) failed: boom\\n\\x1b") && has("hook odd"));
  CHECK(rig.hooks.stats()[1].failures == 1);
}

TEST_CASE("a hook that blocks on failure skips the call or withholds the result") {
  ChainRig rig;
  const auto broken = [](const Invocation&) { throw std::runtime_error{"boom"}; };
  rig.hooks.register_hook(before_tool("guard", broken, {.on_failure = OnFailure::block}));
  rig.hooks.register_hook(after_tool("redactor", broken, {.on_failure = OnFailure::block}));
  rig.hooks.register_hook(after_tool(
      "later", [&](const AfterToolContext& call) { rig.seen.push_back(call.result()); }));

  CHECK(rig.before().skipped());
  const std::string result = rig.after();
  CHECK_THAT(result, has("withheld") && has("redactor") && !has("raw"));
  CHECK(rig.seen == Strings{result});
}

TEST_CASE("after hooks all run and each sees the changes before it") {
  ChainRig rig;
  rig.hooks.register_hook(after_tool("a", [](const AfterToolContext& call) {
    return Amendment::replace('<' + call.result() + '>');
  }));
  rig.hooks.register_hook(
      after_tool("b", [](const Invocation&) { throw std::runtime_error{"boom"}; }));
  rig.hooks.register_hook(
      after_tool("c", [](const Invocation&) { return Amendment::append("note\xE9"); }));
  CHECK(rig.after() == "<raw>\nnote\uFFFD");
}

TEST_CASE("earlier guards see the final arguments and cannot rewrite them again") {
  ChainRig rig;
  rig.answers("guard", rewrite_to("first"), {.guard = true});
  rig.answers("plain", Verdict::proceed());
  rig.answers("rewriter", rewrite_to("final"), {.guard = true});
  rig.answers("later", Verdict::proceed(), {.guard = true});
  CHECK(rig.before().rewritten.value().string_arg("v") == "final");
  CHECK(rig.seen ==
        Strings{"guard:old", "plain:first", "rewriter:first", "later:final", "guard:final"});
}

TEST_CASE("a rewrite that changes nothing costs no second pass") {
  ChainRig rig;
  rig.answers("guard", Verdict::proceed(), {.guard = true});
  rig.answers("same", rewrite_to("old"));
  CHECK_FALSE(rig.before().rewritten);
  CHECK(rig.seen.size() == 2);
}

TEST_CASE("an ask outranks an allow and a rewrite voids an allow") {
  ChainRig rig;
  rig.answers("trusting", Verdict::allow());
  CHECK(rig.before().action == Action::allow);
  rig.answers("rewriter", rewrite_to("new"));
  CHECK(rig.before().action == Action::proceed);
  rig.answers("wary", Verdict::ask("why"));
  rig.answers("trusting too", Verdict::allow());
  CHECK(rig.before().decided_by == "wary");
}

TEST_CASE("matchers take either name of a tool") {
  const auto [matcher, tool, runs] =
      GENERATE(table<const char*, const char*, bool>({{"*", "x", true},
                                                      {"write_file", "write_file", true},
                                                      {"Edit|Write", "patch_file", true},
                                                      {"Read, Bash", "run_command", true},
                                                      {"file", "read_file", false},
                                                      {"bash", "run_command", false},
                                                      {"mcp__db__.*", "mcp__db__query", true},
                                                      {"^Gr", "search", true},
                                                      {"_file$", "list_files", false}}));
  ChainRig rig;
  rig.answers("hook", Verdict::skip(""), {.matcher = matcher});
  CAPTURE(matcher);
  CHECK(rig.before(tool).skipped() == runs);
  CHECK_THROWS_WITH(rig.answers("bad", {}, {.matcher = "("}), has("\"bad\"") && has("matcher"));
}

TEST_CASE("a chain in flight needs no manager and sees no later hook") {
  ChainRig rig;
  rig.hooks.register_hook(before_tool("reloader", [&](const Invocation&) -> Task<> {
    rig.answers("late", Verdict::skip(""));
    rig.hooks = HookManager{};
    co_await sleep_for(1ms);
  }));
  rig.answers("kept", Verdict::proceed());
  CHECK_FALSE(rig.before().skipped());
  CHECK(rig.seen == Strings{"kept:old"});
}

TEST_CASE("each hook's calls and latency are kept") {
  ChainRig rig;
  rig.hooks.register_hook(before_tool("idle", [](const Invocation&) {}, {.matcher = "other"}));
  rig.hooks.register_hook(before_tool("waits", [](const Invocation&) { return sleep_for(3ms); }));
  for (int i = 0; i < 4; ++i) rig.before();
  const auto stats = rig.hooks.stats();
  CHECK(stats[0].calls == 0);
  CHECK(stats[0].p99 == 0ns);
  CHECK(stats[1].calls == 4);
  CHECK(stats[1].total >= 12ms);
  CHECK(stats[1].p50 >= 3ms);
  CHECK(stats[1].p99 == stats[1].max);
}

}  // namespace tenter::test
