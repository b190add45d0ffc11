#include "support/support.hpp"

namespace tenter::test {

TEST_CASE("a command runs in the workspace with no stdin and its streams in order") {
  ToolRig rig;
  const ToolResult result = rig.call(
      "run_command", {{"command", "cat; pwd; echo two >&2; printf 'caf\\351\\n'; exit 3"}});
  CHECK(result.is_error);
  CHECK(result.text == "Exit code 3\n" + rig.workspace.root().string() + "\ntwo\ncaf\uFFFD\n");
}

TEST_CASE("a command sees only the allowed variables") {
  const ScopedVariable key{"OPENAI_API_KEY", "sk-secret"};
  const ScopedVariable wanted{"WANTED", "yes"};
  ToolRig rig;
  CHECK_THAT(rig.call("run_command", {{"command", "env"}}).text,
             has("PATH=") && !has("sk-secret") && !has("WANTED"));
  rig.tools = standard_tools(Workspace{rig.workspace.root()}, {.pass_environment = {"WANTED"}});
  CHECK(rig.call("run_command", {{"command", "echo $WANTED"}}).text == "yes\n");
}

TEST_CASE("a background child neither holds up a command nor outlives it") {
  ToolRig rig;
  const ToolResult result = rig.call(
      "run_command", {{"command", GENERATE("sleep 600 & echo $!",
                                           "set -m; sleep 600 >/dev/null 2>&1 & echo $!")}});
  CHECK_FALSE(result.is_error);
  CHECK(process_ends(result.text));
}

TEST_CASE("a timeout kills the command and keeps its output") {
  ToolRig rig;
  const ToolResult result =
      rig.call("run_command", {{"command", "echo started; sleep 600"}, {"timeout_ms", 500}});
  CHECK(result.is_error);
  CHECK_THAT(result.text, has("timed out after 500 ms") && has("started"));

  rig.tools = standard_tools(Workspace{rig.workspace.root()}, {.command_timeout = 50ms});
  CHECK_THAT(rig.call("run_command", {{"command", "kill -STOP $$"}}).text, has("timed out"));
}

TEST_CASE("cancelling kills even a child that ignores signals or left the session") {
  ToolRig rig;
  rig.loop.cancel_when_written(rig.workspace / "pid");
  const std::string launcher = GENERATE("", "setsid", "timeout 600");
  const std::string command =
      launcher + R"( bash -c 'trap "" TERM; echo $$ >pid; exec sleep 600' & wait)";
  CHECK_THAT(rig.call("run_command", {{"command", command}}).text, has("cancelled"));
  CHECK(process_ends(rig.workspace.read("pid")));
}

TEST_CASE("a flood of output is cut and an endless one stopped") {
  ToolRig rig;
  const std::string text = rig.call("run_command", {{"command", "seq 1000000"}}).text;
  CHECK(text.size() < 31'000);
  CHECK(text.starts_with("1\n2\n"));
  CHECK(text.ends_with("\n1000000\n"));
  CHECK_THAT(text, has("To see more"));
  CHECK_THAT(rig.call("run_command", {{"command", "yes"}}).text, has("after 256 MiB"));
}

}  // namespace tenter::test
