#include <tenter/io/blocking.hpp>

#include "async/task_group.hpp"
#include "support/hook_rig.hpp"

namespace tenter::test {
namespace {

Task<> count_denial(const HookManager& hooks, int& denials) {
  const Decision decision = co_await hooks.execute_before_tool("any", {});
  if (decision.text == "No.") ++denials;
}

/// How many of so many calls at once the hooks deny.
Task<int> denials_among(const HookManager& hooks, int calls) {
  TaskGroup group{co_await asio::this_coro::executor};
  int denials = 0;
  for (int call = 0; call < calls; ++call) group.spawn(count_denial(hooks, denials));
  co_await group.join();
  co_return denials;
}

}  // namespace

TEST_CASE("a guard's deadline starts when it has its turn") {
  HookRig rig;
  rig.external = ExternalHooks{{.directory = rig.workspace.root(), .max_processes = 1}};
  SECTION("among processes") {
    rig.add({.event = "PreToolUse", .target = "sleep 0.1; echo No. >&2; exit 2", .timeout = 1s});
  }
  SECTION("in a worker that answers in order") {
    rig.folder.write("worker.py", R"(import json, sys, time
for line in sys.stdin:
    time.sleep(0.1)
    print(json.dumps({"id": json.loads(line)["id"], "decision": "block", "reason": "No."}), flush=True))");
    rig.add({.event = "PreToolUse",
             .type = ExternalHookSpec::Type::worker,
             .target = "python3 " + (rig.folder / "worker.py").string(),
             .timeout = 2s});
  }
  CHECK(rig.loop.run(denials_among(rig.hooks, 30)) == 30);
  CHECK(rig.hooks.stats().at(0).failures == 0);
}

TEST_CASE("calls behind one that hangs a worker go to its successor") {
  HookRig rig;
  rig.folder.write("worker.py", R"(import json, os, sys, time
for line in sys.stdin:
    if not os.path.exists("hung"):
        open("hung", "w").close()
        time.sleep(600)
    print(json.dumps({"id": json.loads(line)["id"], "decision": "block", "reason": "No."}), flush=True))");
  rig.add({.event = "PreToolUse",
           .type = ExternalHookSpec::Type::worker,
           .target = "python3 " + (rig.folder / "worker.py").string(),
           .timeout = 2s});
  CHECK(rig.loop.run(denials_among(rig.hooks, 5)) == 4);
  CHECK(rig.hooks.stats().at(0).failures == 1);
}

TEST_CASE("a hook that waits for one of Tenter's threads does not lapse") {
  Rig rig;
  const auto work = [] {
    std::this_thread::sleep_for(100ms);
    return Verdict::skip("No.");
  };
  const bool is_builtin = GENERATE(true, false);
  rig.hooks.register_hook(before_tool(
      "guard", [=](const Invocation&) { return is_builtin ? blocking(work) : off_loop(work); },
      {.timeout = 1s}));
  const int calls = 15 * (is_builtin ? 8 : 256);
  CHECK(rig.loop.run(denials_among(rig.hooks, calls)) == calls);
}

TEST_CASE("hooks that hang on every thread still miss their deadlines") {
  Rig rig;
  std::atomic<bool> released = false;
  rig.hooks.register_hook(before_tool(
      "hangs", [&](const Invocation&) { return off_loop([&] { released.wait(false); }); },
      {.timeout = 20ms}));
  CHECK(rig.loop.run(denials_among(rig.hooks, 300)) == 0);
  CHECK(rig.hooks.stats().at(0).timeouts == 300);
  released = true;
  released.notify_all();
  CHECK(rig.loop.run(rig.hooks.drain()));
}

TEST_CASE("an answer that a blocked loop has kept waiting still counts") {
  Rig rig;
  rig.hooks.register_hook(before_tool("guard",
                                      [&](const Invocation&) -> Task<Verdict> {
                                        asio::post(rig.loop.io(),
                                                   [] { std::this_thread::sleep_for(700ms); });
                                        for (int turn = 0; turn < 3; ++turn)
                                          co_await sleep_for(1ms);
                                        co_return Verdict::skip("No.");
                                      },
                                      {.timeout = 500ms}));
  CHECK(rig.loop.run(denials_among(rig.hooks, 1)) == 1);
}

TEST_CASE("a call waits for a straggler to end rather than pass its guard by") {
  Rig rig;
  Gate gate;
  rig.hooks = HookManager{{.max_stragglers = 1}};
  rig.hooks.register_hook(before_tool("guard", [&](const Invocation& call) -> Task<Verdict> {
    if (call.tool() == "first") rig.loop.cancel();
    co_await gate.pass();
    co_return Verdict::skip("No.");
  }));
  rig.loop.run(rig.hooks.execute_before_tool("first", {}));
  REQUIRE(rig.hooks.stats().at(0).stragglers == 1);
  gate.open();
  CHECK(rig.loop.run(denials_among(rig.hooks, 1)) == 1);
}

}  // namespace tenter::test
