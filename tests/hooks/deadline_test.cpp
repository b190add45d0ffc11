#include "support/support.hpp"

namespace tenter::test {
namespace {

Task<> hang(const Invocation& /*call*/) {
  return sleep_for(1h);
}

Decision before(Rig& rig, const char* tool = "tool") {
  return rig.loop.run(rig.hooks.execute_before_tool(tool, {{"v", repeat("long ", 20)}}));
}

}  // namespace

TEST_CASE("a hook that hangs is cancelled at its own deadline") {
  Rig rig;
  // The first hook makes the caller wait under a later deadline than the second has.
  rig.hooks.register_hook(before_tool("patient", [](const Invocation&) { return sleep_for(2ms); },
                                      {.timeout = Duration::max()}));
  rig.hooks.register_hook(before_tool("hangs", hang, {.timeout = 20ms}));
  rig.hooks.register_hook(
      before_tool("last", [](const Invocation&) { return Verdict::skip("reached"); }));

  CHECK(before(rig).text == "reached");
  CHECK(rig.loop.run(rig.hooks.drain()));
  CHECK(rig.hooks.stats()[1].timeouts == 1);
  CHECK_THAT(rig.log.text(),
             has("hook hangs (before_tool) failed: it missed its deadline of 20 ms"));
}

TEST_CASE("a straggler keeps its context and its late answer is dropped") {
  Rig rig;
  Gate gate;
  std::string read_late;
  rig.hooks.register_hook(before_tool("deaf",
                                      [&](const BeforeToolContext& call) -> Task<Verdict> {
                                        const json::object& args = call.args();
                                        co_await gate.pass();
                                        read_late = args.at("v").as_string();
                                        co_return Verdict::skip("late");
                                      },
                                      {.timeout = 10ms}));
  rig.hooks.register_hook(
      before_tool("rewriter", [](const Invocation&) { return Verdict::rewrite({}); }));

  CHECK_FALSE(before(rig).skipped());
  CHECK(rig.hooks.stats()[0].stragglers == 1);
  CHECK_FALSE(rig.loop.run(rig.hooks.drain(5ms)));
  gate.open();
  CHECK(rig.loop.run(rig.hooks.drain()));
  CHECK(read_late == repeat("long ", 20));
  CHECK(rig.hooks.stats()[0].skips == 0);
  CHECK(rig.hooks.stats()[1].calls == 1);
}

TEST_CASE("a hook with too many stragglers fails and recovers") {
  Rig rig;
  Gate gate;
  int entered = 0;
  rig.hooks = HookManager{{.max_stragglers = 2}};
  rig.hooks.register_hook(before_tool("deaf",
                                      [&](const Invocation&) {
                                        ++entered;
                                        return gate.pass();
                                      },
                                      {.timeout = 5ms, .on_failure = OnFailure::block}));
  for (int i = 0; i < 5; ++i) CHECK(before(rig).skipped());
  CHECK(entered == 2);
  gate.open();
  rig.loop.run(rig.hooks.drain());
  CHECK_FALSE(before(rig).skipped());
}

TEST_CASE("a loop may be destroyed under a straggler") {
  const LogCapture log;
  const Gate never_opened;
  HookManager hooks;
  hooks.register_hook(before_tool("deaf", [&](const Invocation&) { return never_opened.pass(); },
                                  {.timeout = 1ms}));
  Loop{}.run(hooks.execute_before_tool("tool", {}));
  CHECK(hooks.stats()[0].stragglers == 0);
}

TEST_CASE("a hanging hook holds up no other call") {
  Rig rig;
  Gate gate;
  rig.hooks.register_hook(before_tool("hangs", [&](const Invocation&) { return gate.pass(); },
                                      {.matcher = "stuck", .timeout = 1h}));
  bool stuck_ended = false;
  asio::co_spawn(rig.loop.io(), rig.hooks.execute_before_tool("stuck", {}),
                 [&](const std::exception_ptr&, const Decision&) { stuck_ended = true; });
  rig.model.calls("list_files").says("Done.");
  CHECK(rig.run().status == RunStatus::completed);
  CHECK_FALSE(stuck_ended);
  gate.open();
  rig.loop.io().run();
  CHECK(stuck_ended);
}

TEST_CASE("one hook's deafness does not pass to the next") {
  Rig rig;
  Gate open;
  open.open();
  for (int earlier = GENERATE(0, 1, 2); earlier > 0; --earlier)
    rig.hooks.register_hook(before_tool("quick", [](const Invocation&) {}));
  for (int deaf = GENERATE(1, 2); deaf > 0; --deaf)
    rig.hooks.register_hook(before_tool("deaf", [&](const Invocation&) { return open.pass(); }));
  rig.hooks.register_hook(before_tool("hangs", hang, {.timeout = 5ms}));
  before(rig);
  CHECK(rig.loop.run(rig.hooks.drain(1min)));
}

TEST_CASE("a hook that blocks the thread is named wherever it does so") {
  const int blocks_at = GENERATE(0, 1, 2);
  Rig rig;
  rig.hooks = HookManager{{.stall_threshold = 200ms}};
  rig.hooks.register_hook(before_tool("waits", [](const Invocation&) { return sleep_for(220ms); }));
  rig.hooks.register_hook(before_tool("blocker", [&](const Invocation&) -> Task<> {
    for (int stretch = 0; stretch < 3; ++stretch) {
      if (stretch > 0) co_await sleep_for(1ms);
      if (stretch == blocks_at) std::this_thread::sleep_for(210ms);
    }
  }));
  rig.hooks.register_hook(before_tool("quick", [](const Invocation&) {}));
  before(rig);
  CHECK_THAT(rig.log.text(),
             has("hook blocker blocked the thread") && !has("hook waits") && !has("hook quick"));
  CHECK(rig.hooks.stats()[1].stalls == 1);
}

TEST_CASE("cancelling ends the before chain without a failure and after hooks still record") {
  Rig rig;
  const auto audit = std::make_shared<AuditLog>();
  rig.hooks = HookManager{{.cancelled_timeout = 10ms}};
  rig.hooks.register_hook(before_tool("hangs",
                                      [&](const Invocation& call) {
                                        rig.loop.cancel();
                                        return hang(call);
                                      },
                                      {.timeout = 1h}));
  rig.hooks.register_hook(before_tool("unreached", [](const Invocation&) {}));
  rig.hooks.register_hook(after_tool("hangs too", hang, {.timeout = 1h, .every_call = true}));
  rig.hooks.register_hook(audit_log_hook(audit));
  rig.model.calls("write_file", {{"path", "a"}, {"content", ""}});

  CHECK(rig.run().status == RunStatus::cancelled);
  CHECK_FALSE(rig.workspace.contains("a"));
  CHECK(rig.hooks.stats()[0].failures == 0);
  CHECK(rig.hooks.stats()[1].calls == 0);
  REQUIRE(audit->records().size() == 1);
  CHECK(audit->records()[0].outcome == Outcome::cancelled);
}

TEST_CASE("cancelling during the after chain keeps the result") {
  Rig rig;
  rig.hooks = HookManager{{.cancelled_timeout = 10ms}};
  rig.hooks.register_hook(after_tool("hangs",
                                     [&](const Invocation& call) {
                                       rig.loop.cancel();
                                       return hang(call);
                                     },
                                     {.timeout = 1h}));
  rig.model.calls("list_files");
  CHECK(rig.run().status == RunStatus::cancelled);
  CHECK(rig.outcomes() == Strings{"ok"});
  CHECK(rig.events_of("hook_failed").empty());
}

TEST_CASE("hooks that hang off the loop starve neither tools nor other hooks") {
  Rig rig;
  std::atomic<bool> released = false;
  for (int i = 0; i < 20; ++i) {
    rig.hooks.register_hook(before_tool(
        "hangs", [&](const Invocation&) { return off_loop([&] { released.wait(false); }); },
        {.timeout = 1ms}));
  }
  rig.hooks.register_hook(after_tool("sound", [](const Invocation&) {
    return off_loop([] { return Amendment::append("seen"); });
  }));
  rig.model.calls("run_command", {{"command", "echo ran"}}).says("Done.");
  rig.run();
  released = true;
  released.notify_all();
  CHECK(rig.loop.run(rig.hooks.drain()));
  CHECK(rig.results() == Strings{"ran\nseen"});
}

TEST_CASE("a hook that blocks past its deadline has missed it") {
  Rig rig;
  rig.hooks.register_hook(before_tool("blocker",
                                      [](const Invocation&) { std::this_thread::sleep_for(5ms); },
                                      {.timeout = 1ms, .on_failure = OnFailure::block}));
  CHECK(before(rig).skipped());
  CHECK(rig.hooks.stats()[0].timeouts == 1);
}

}  // namespace tenter::test
