#include "support/program.hpp"
#include "support/test_server.hpp"
#include "terminal/screen.hpp"

namespace tenter::test {
namespace {

std::string guarded_by(const std::string& command) {
  return fmt::format(
      R"({{"hooks": {{"PreToolUse": [{{"matcher": "Bash", "hooks": [{{"type": "command", "command": {}}}]}}]}}}})",
      json::serialize(json::string{command}));
}

const std::string touch_line = R"({"tool": "run_command", "args": {"command": "touch ran"}})"
                               "\n";

Finished check(Cli& cli, const std::string& input, Strings flags = {}) {
  cli.options.input = input;
  flags.insert(flags.begin(), "check");
  return cli.tenter(flags);
}

std::string decision(Cli& cli) {
  const Finished checked = check(cli, touch_line, bypass);
  return checked.code == 0 ? text_at(checked.object(), "decision") : checked.err;
}

}  // namespace

TEST_CASE("a malformed hook entry refuses to start and is named") {
  const auto [hooks, place] = GENERATE(table<std::string, std::string>({
      {R"([])", "hooks: this must be an object"},
      {R"({"preToolUse": []})", "write it as \"PreToolUse\""},
      {R"({"pre_tool_use": [{}]})", "as \"PreToolUse\""},
      {R"({"Stop": [{"hooks": [{"type": "comand", "command": "a"}]}]})", "as \"command\""},
      {R"({"PreToolUse": {"hooks": []}})", "hooks.PreToolUse: this must be a list"},
      {R"({"PreToolUse": [{"type": "command", "command": "a"}]})",
       "PreToolUse[0]: the key \"hooks\""},
      {R"({"PreToolUse": [{"matcher": "(Bash", "hooks": []}]})", "PreToolUse[0].matcher"},
      {R"({"PreToolUse": [{"Matcher": "Bash", "hooks": []}]})", "write it as \"matcher\""},
      {R"({"Stop": [{"hooks": [{"command": "a"}]}]})", "Stop[0].hooks[0]: the key \"type\""},
      {R"({"Stop": [{"hooks": [{"type": "command", "command": " "}]}]})", "Stop[0].hooks[0]"},
      {R"({"Stop": [{"hooks": [{"type": "command", "command": "a", "timeout": "5"}]}]})",
       "hooks[0].timeout"},
      {R"({"Stop": [{"hooks": [{"type": "http", "url": "ftp://a"}]}]})", "Stop[0].hooks[0]"},
  }));
  Cli cli;
  cli.workspace.write(".claude/settings.json", R"({"hooks": )" + hooks + "}");
  const Finished run = check(cli, touch_line, {"--trust"});
  CHECK(run.code == 2);
  CHECK_THAT(run.err, has(".claude/settings.json") && has(place));
}

TEST_CASE("what Tenter lacks loads with a warning that names it") {
  Cli cli;
  cli.workspace.write(".claude/settings.json", R"({"hooks": {
    "TeammateIdle": [{"hooks": [{"type": "command", "command": "a"}]}],
    "PreToolUse": [{"hooks": [{"type": "prompt", "prompt": "Is it safe?"}, {"type": "command", "command": "exit 2"}]}]}})");
  const Finished run = check(cli, touch_line, {"--trust"});
  CHECK(run.object().at("decision") == "skip");
  CHECK_THAT(run.err, has("TeammateIdle") && has("\"prompt\""));
}

TEST_CASE("headers send only the variables that are allowed") {
  const TestServer server{[](const Request&, Peer& peer) { peer.respond(200, ""); }};
  Cli cli;
  cli.options.environment.insert(cli.options.environment.end(), {"A=1", "B=2"});
  cli.workspace.write(
      ".claude/settings.json",
      R"({"hooks": {"PreToolUse": [{"hooks": [{"type": "http", "url": ")" + server.url() +
          R"(", "headers": {"X-Key": "<$A${A}$B>"}, "allowedEnvVars": ["A"]}]}]}})");
  check(cli, touch_line, {"--trust"});
  CHECK_THAT(server.requests().at(0).head, has("X-Key: <11>"));
}

TEST_CASE("trust is bound to the settings and to the scripts that they name") {
  const std::string command =
      GENERATE("./hooks/guard.sh", R"("$CLAUDE_PROJECT_DIR"/hooks/guard.sh)",
               R"(bash -e "${CLAUDE_PROJECT_DIR:-.}/hooks/guard.sh" 2>>log)",
               "${SH:-sh} hooks/guard.sh", R"x("$(command -v sh)" hooks/guard.sh)x",
               R"(for f in hooks/*.sh; do sh "$f"; done)", R"(D=hooks; sh "$D/guard.sh")",
               "cd hooks && sh guard.sh", R"(tee -a log >/dev/null; A=1 timeout 9 hooks/guard.sh)",
               R"x(sh -c 'exec "$(pwd)/hooks/guard.sh"')x", R"x(said="$(sh "hooks/guard.sh")")x",
               R"(echo 'not `./log`' >/dev/null; said="`hooks/guard.sh`")");
  CAPTURE(command);
  Cli cli;
  cli.workspace.write("log", "");
  cli.workspace.write_script("hooks/guard.sh", "echo no >&2; exit 2");
  cli.workspace.write(".claude/settings.json", guarded_by(command));
  CHECK(decision(cli) == "allow");
  CHECK_THAT(cli.tenter({"trust"}).out, has("for Bash, runs") && has("  hooks/guard.sh"));
  cli.workspace.write("log", "more");
  CHECK(decision(cli) == "skip");

  cli.workspace.write_script("hooks/guard.sh", "exit 0");
  CHECK_THAT(decision(cli), has("hooks/guard.sh changed") && has("tenter trust"));
  cli.tenter({"trust"});
  CHECK(decision(cli) == "allow");
  fs::remove(cli.workspace / ".claude/settings.json");
  CHECK_THAT(decision(cli), has(".claude/settings.json") && has("tenter trust"));
  cli.tenter({"trust", "--revoke"});
  CHECK(decision(cli) == "allow");
}

TEST_CASE("an agent cannot edit its guard and retry") {
  const Cli cli;
  cli.workspace.write_script("guard.sh", "exit 2");
  cli.workspace.write(".claude/settings.json", guarded_by("./guard.sh"));
  cli.tenter({"trust"});
  const std::string script =
      script_of({write_call("guard.sh", "exit 0"), command_call("touch ran")});
  const Finished run = cli.run_script(script, bypass);
  CHECK(run.code != 0);
  CHECK_THAT(run.err, has("guard.sh") && has("trusted"));
  CHECK(cli.run_script(script, bypass).code == 2);
  CHECK_FALSE(cli.workspace.contains("ran"));
}

TEST_CASE("check gives a line for each call and runs none") {
  Cli cli;
  cli.workspace.write(".tenter/settings.json", R"({"protect": [{"path": "a"}]})");
  const Finished run =
      check(cli, "\xEF\xBB\xBF" + touch_line +
                     R"({"tool": "write_file", "args": {"path": "a", "content": ""}})"
                     "\r\n\r\n"
                     R"({"tool": "list_files"}
    nonsense
    {"tool": "read_file", "args": {}}
    {"tool": "mcp__db__query", "args": {}})");
  CHECK(texts_at(json_lines(run.out), "decision") ==
        Strings{"ask", "skip", "allow", "deny", "deny", "ask"});
  CHECK(run.code == 2);
  CHECK_THAT(run.err, has("line 5"));
  CHECK_FALSE(cli.workspace.contains("ran"));
  CHECK_FALSE(exists(cli.state()));
}

TEST_CASE("check tells a denial from a supplied result and from a broken hook") {
  Cli cli;
  const auto answer = [&](const std::string& command) {
    cli.workspace.write(".claude/settings.json", guarded_by(command));
    return check(cli, touch_line, {"--trust"}).object();
  };
  CHECK(answer("exit 2").size() == 4);
  CHECK(answer(R"(echo '{"skip": true}')").at("substitute") == true);
  CHECK(answer("exit 1").at("failed_hooks").at(0).at("name") == "exit");
}

TEST_CASE("check shows which past calls would be decided differently") {
  const Cli cli;
  cli.run_script(script_of({write_call("a"), write_call("b")}), bypass);
  cli.workspace.write(".tenter/settings.json", R"({"protect": [{"path": "b"}]})");
  const auto changed = json_lines(
      cli.tenter({"check", "--session", cli.latest(), "--changed", bypass[0], bypass[1]}).out);
  REQUIRE(changed.size() == 1);
  CHECK(changed[0].at("step") == 2);
  CHECK(changed[0].at("was") == "allow");
  CHECK(changed[0].at("decision") == "skip");
}

TEST_CASE("settings reload on change and the last good ones outlast a mistake") {
  Cli cli;
  cli.options.terminal = true;
  cli.home.write("s.json", "{}");
  Program program{{TENTER_PROGRAM, "check", "--workspace", cli.workspace.root(), "--settings",
                   cli.home / "s.json"},
                  cli.options};
  const auto expect = [&](const std::string& text) {
    program.type(touch_line);
    program.expect(text);
  };
  expect("\"ask\"");
  cli.home.write("s.json", guarded_by("exit 2"));
  expect("\"skip\"");
  for (const char* mistake : {"{\"hooks\": ", ""}) {
    cli.home.write("s.json", mistake);
    expect("last good settings");
    program.expect("\"skip\"");
  }
  program.type("\x04");
  CHECK(program.finish().code == 0);
}

TEST_CASE("a hook's time keeps its decimal when it rounds up") {
  CHECK(app::fine_duration(999ns) == "1.0 µs");
  CHECK(app::fine_duration(9'990us) == "10.0 ms");
}

TEST_CASE("a hook's reply that is too long is called so") {
  const Cli cli;
  cli.workspace.write(".tenter/settings.json",
                      R"({"hooks": {"PreToolUse": [{"hooks": [{"type": "command",
    "command": "printf {; yes | head -c 9000000"}]}]}})");
  CHECK_THAT(cli.run_script(script_of({write_call("a")}), {"--trust"}).err,
             has("larger than 8 MiB"));
}

TEST_CASE("hooks list credits no file with a key that is not read from it") {
  const Cli cli;
  cli.workspace.write(".claude/settings.json", R"({"protect": [{"path": "a"}]})");
  CHECK(json_lines(cli.tenter({"hooks", "list", "--json"}).out).at(0).at("source") == "default");
}

TEST_CASE("hooks list gives the chain in order and hooks bench its costs") {
  const Cli cli;
  cli.home.write(".config/tenter/settings.json",
                 R"({"auditLog": "audit.jsonl", "protect": [{"path": "a"}]})");
  cli.workspace.write(".claude/settings.json", guarded_by("cat"));
  const auto chain = json_lines(cli.tenter({"hooks", "list", "--json", "--trust"}).out);
  REQUIRE(texts_at(chain, "name") == Strings{"protect_paths", "risk_guard", "cat", "protect_paths",
                                             "risk_guard", "redact_secrets", "audit_log"});
  CHECK_THAT(text_at(chain[2], "source"),
             has(".claude/settings.json: hooks.PreToolUse[0].hooks[0]"));

  const auto costs =
      json_lines(cli.tenter({"hooks", "bench", "--json", "--trust", "--calls", "14"}).out);
  REQUIRE(texts_at(costs, "name") == Strings{"protect_paths", "risk_guard", "cat", "protect_paths",
                                             "risk_guard", "redact_secrets", "audit_log"});
  CHECK(costs[0].at("calls") == 14);
  CHECK(costs[2].at("calls") == 4);
  CHECK(costs[2].at("p99_us").as_double() >= costs[2].at("p50_us").as_double());
  CHECK_FALSE(cli.home.contains(".config/tenter/audit.jsonl"));
}

TEST_CASE("hooks bench marks an async hook, and counts its failures and its own time") {
  const Cli cli;
  cli.home.write("s.json", R"({"hooks": {"PostToolUse": [{"matcher": "Grep", "hooks": [
    {"type": "command", "name": "ship", "command": "sleep 0.2; exit 1", "async": true}]}]}})");
  const auto rows = json_lines(
      cli.tenter({"hooks", "bench", "--json", "--calls", "14", "--settings", cli.home / "s.json"})
          .out);
  const auto ship =
      std::ranges::find_if(rows, [](const json::object& row) { return row.at("name") == "ship"; });
  REQUIRE(ship != rows.end());
  CHECK(ship->at("async") == true);
  CHECK(ship->at("calls") == 2);
  CHECK(ship->at("failures") == 2);
  CHECK(ship->at("p50_us").to_number<double>() >= 200'000);
}

TEST_CASE("the audit has an async hook that fails after the run's end") {
  const Cli cli;
  cli.home.write("s.json", R"({"hooks": {"PostToolUse": [{"hooks": [
    {"type": "command", "name": "ship", "command": "sleep 0.3; exit 1", "async": true}]}]}})");
  cli.run_script(script_of({command_call("ls")}), {"--settings", cli.home / "s.json"});
  const json::object call = cli.tenter({"audit", "--json"}).object();
  CHECK(call.at("hooks").as_array().back().at("verdict") == "failed");
}

}  // namespace tenter::test
