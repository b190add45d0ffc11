#include "async/task_group.hpp"
#include "support/hook_rig.hpp"

namespace tenter::test {
namespace {

using Type = ExternalHookSpec::Type;

Decision judge(HookRig& rig, const std::string& command) {
  return rig.loop.run(rig.hooks.execute_before_tool("run_command", {{"command", command}}));
}

Task<> judge_into(const HookManager& hooks, std::string command, Strings& answers) {
  const Decision decision =
      co_await hooks.execute_before_tool("run_command", {{"command", command}});
  answers.push_back(command + '=' + decision.text);
}

/// The answers in the order of their arrival.
Task<Strings> judge_together(const HookManager& hooks, Strings commands) {
  Strings answers;
  TaskGroup group{co_await asio::this_coro::executor};
  for (const std::string& command : commands) group.spawn(judge_into(hooks, command, answers));
  co_await group.join();
  co_return answers;
}

/// A Node worker that runs `body` with the `command` of each request, and `say(reason)`.
ExternalHookSpec node_worker(const std::string& body, Duration timeout = 60s) {
  return {.event = "PreToolUse",
          .type = Type::worker,
          .target = "node",
          .args = {{"-e", R"(const held = [];
            require('readline').createInterface({input: process.stdin}).on('line', (line) => {
              const {id, tool_input: {command}} = JSON.parse(line);
              const say = (reason) => console.log(JSON.stringify({id, decision: 'block', reason: `${reason}`}));
              )" + body + "});"}},
          .timeout = timeout};
}

}  // namespace

TEST_CASE("the verdict of an ill-mannered hook stands") {
  const std::string manners =
      GENERATE("true", "sleep 600 & echo $! >pid", "head -c 20000000 /dev/zero", "exec <&- >&-");
  HookRig rig;
  rig.on("PreToolUse", manners + "; echo no >&2; exit 2");
  CHECK(judge(rig, repeat("x", 2'000'000)).text == "no");
  if (rig.workspace.contains("pid")) CHECK(process_ends(await_file(rig.workspace / "pid")));
}

TEST_CASE("a hook that never ends is killed and its failure mode applies") {
  const std::string hang =
      GENERATE("sleep 600", "kill -STOP $$", "exec yes", "trap '' TERM; sleep 600");
  HookRig rig;
  rig.add({.event = "PreToolUse",
           .target = "echo $$ >pid; " + hang,
           .timeout = 500ms,
           .on_failure = OnFailure::block});
  CHECK(rig.touch() == "skipped");
  CHECK(rig.loop.run(rig.hooks.drain()));
  CHECK(process_ends(await_file(rig.workspace / "pid")));
}

TEST_CASE("the number of a handler's processes is bounded") {
  HookRig rig;
  rig.external = ExternalHooks{{.directory = rig.workspace.root(), .max_processes = 1}};
  rig.on("PreToolUse", "mkdir busy || exit 2; sleep 0.02; rmdir busy");
  CHECK(rig.loop.run(judge_together(rig.hooks, Strings(8, "a"))) == Strings(8, "a="));
}

TEST_CASE("an async hook is not waited for and its context comes later") {
  HookRig rig;
  const std::string late =
      R"(until [ -e ran ]; do sleep 0.01; done; echo '{"decision": "block", "additionalContext": "lint is clean"}')";
  const bool by_setting = GENERATE(true, false);
  rig.add({.event = "PreToolUse",
           .target = (by_setting ? "" : R"(echo '{"async": true}'; )") + late,
           .async = by_setting});
  CHECK(rig.touch() == "ok");
  rig.loop.run(rig.external.close(60s));
  rig.state.add_prompt("More.");
  rig.model.says("Done.");
  rig.run();
  CHECK(std::ranges::any_of(rig.state.messages(), [](const auto& message) {
    return message->text.find("lint is clean") != std::string::npos;
  }));
}

TEST_CASE("a worker answers out of order") {
  HookRig rig;
  rig.add(node_worker(
      "held.unshift(() => say(command)); if (held.length == 3) held.forEach((f) => f());"));
  Strings answers = rig.loop.run(judge_together(rig.hooks, {"a", "b", "c"}));
  std::ranges::sort(answers);
  CHECK(answers == Strings{"a=a", "b=b", "c=c"});
}

TEST_CASE("one worker serves all calls and is restarted when it dies or hangs") {
  HookRig rig;
  rig.add(
      node_worker("if (command == 'die') process.exit(3); while (command == 'hang'); "
                  "console.log('junk'); say(process.pid);",
                  3s));
  const std::string first = judge(rig, "a").text;
  CHECK(judge(rig, "b").text == first);
  CHECK_FALSE(judge(rig, GENERATE("die", "hang")).skipped());
  CHECK(rig.loop.run(rig.hooks.drain()));
  const Decision after = judge(rig, "c");
  CHECK(after.skipped());
  CHECK(after.text != first);
  rig.loop.run(rig.external.close());
  CHECK(process_ends(first));
  CHECK(process_ends(after.text));
}

TEST_CASE("a worker that leaves after each answer misses no call") {
  HookRig rig;
  rig.add({.event = "PreToolUse",
           .type = Type::worker,
           .target = R"(read -r _; echo 'up {"id": "1", "error": false, "decision": "deny"}')"});
  for (int i = 0; i < 20; ++i) CHECK(judge(rig, "a").skipped());
}

TEST_CASE("a worker meets the end of its input before it is ended") {
  HookRig rig;
  rig.add({.event = "PreToolUse",
           .type = Type::worker,
           .target = R"(read -r _; echo '{"id": 1}'; read -r _; : >flushed)"});
  judge(rig, "a");
  rig.loop.run(rig.external.close());
  CHECK(rig.workspace.contains("flushed"));
}

TEST_CASE("a worker that keeps dying is not started for every call") {
  HookRig rig;
  rig.add({.event = "PreToolUse",
           .type = Type::worker,
           .target = "echo >>starts; echo no module >&2; exit 1"});
  for (int i = 0; i < 50; ++i) judge(rig, "a");
  CHECK(rig.hooks.stats().front().failures == 50);
  CHECK(rig.workspace.read("starts").size() < 12);
  CHECK_THAT(rig.log.text(), has("no module"));
}

TEST_CASE("the example workers deny and pass") {
  HookRig rig;
  rig.add({.event = "PreToolUse",
           .type = Type::worker,
           .target = TENTER_SOURCE_DIR "/examples/hooks/"s + GENERATE("worker.py", "worker.mjs"),
           .args = Strings{}});
  CHECK_THAT(judge(rig, "npm install 你好").text, has("pnpm"));
  CHECK_FALSE(judge(rig, "echo a\u2028b").skipped());
  CHECK(rig.hooks.stats().front().failures == 0);
}

}  // namespace tenter::test
