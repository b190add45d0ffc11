#include "support/guard_rig.hpp"

namespace tenter::test {
namespace {

Strings decisions(Cli& cli, const Strings& commands, const Strings& flags = {}) {
  cli.options.input.clear();
  for (const std::string& text : commands) cli.options.input += '{' + command_call(text) + "}\n";
  Strings arguments{"check"};
  arguments.insert(arguments.end(), flags.begin(), flags.end());
  return texts_at(json_lines(cli.tenter(arguments).out), "decision");
}

Finished hook(Cli& cli, const std::string& tool, const json::object& input,
              json::object event = {}) {
  event.insert({{"hook_event_name", "PreToolUse"},
                {"cwd", cli.workspace.root().string()},
                {"tool_name", tool},
                {"tool_input", input}});
  cli.options.input = json::serialize(event);
  return Program{{TENTER_PROGRAM, "hook"}, cli.options}.finish();
}

std::string decision_in(const Finished& run) {
  return text_at(run.object().at("hookSpecificOutput").as_object(), "permissionDecision");
}

}  // namespace

TEST_CASE("an untrusted workspace can tighten the guards but not loosen them") {
  Cli cli;
  cli.workspace.write(".tenter/settings.json", R"j({"riskGuard": {"disable": ["publish"]},
      "permissions": {"allow": ["Bash(npm *)"], "deny": ["bash(ls *)"]}})j");
  const Strings commands{"npm test", "npm publish", "ls"};
  CHECK(decisions(cli, commands) == Strings{"ask", "ask", "deny"});
  CHECK(decisions(cli, commands, {"--trust"}) == Strings{"allow", "allow", "deny"});

  cli.workspace.write(".tenter/settings.json", R"({"riskGuard": false, "redactSecrets": false,
      "sandbox": {"mode": "off", "network": true, "readable": ["~"], "writable": ["/"], "env": ["A"]}})");
  CHECK_THAT(cli.tenter({"hooks", "list"}).err,
             has("riskGuard, redactSecrets, sandbox.mode, sandbox.network, sandbox.readable, "
                 "sandbox.writable, sandbox.env"));
}

TEST_CASE("a handler's if is a rule") {
  Cli cli;
  cli.workspace.write(".claude/settings.json", R"j({"hooks": {"PreToolUse": [{"hooks": [
      {"type": "command", "command": "exit 2", "if": "Bash(ls *)"},
      {"type": "command", "command": "exit 2", "if": "Bash(pwd)"}]}]}})j");
  CHECK(decisions(cli, {"true && ls", "pwd", "true"}, {"--trust"}) ==
        Strings{"skip", "skip", "allow"});
}

TEST_CASE("by default the command sandboxes and redacts and hides its state") {
  if (!sandbox_works()) return;
  Cli cli;
  cli.options.environment.insert(cli.options.environment.end(),
                                 {"MY_TOKEN=passed-on-value", "OTHER=x"});
  cli.home.write(".config/tenter/settings.json", R"({"sandbox": {"env": ["MY_TOKEN"]}})");
  cli.run_script(script_of({command_call("env | grep -e MY_ -e OTHER; ls -A " +
                                         cli.state().string() + "; touch ~/a")}),
                 {"--permission-mode", "acceptEdits"});
  CHECK_THAT(cli.tenter({"audit", "--json", "--full"}).out, has(R"("result":")"));
  CHECK_THAT(cli.tenter({"audit", "--full"}).out, has("MY_TOKEN=[REDACTED") && !has("OTHER=x") &&
                                                      !has(".db") && has("sandbox.writable"));
  CHECK(shell(cli.state(), "grep -rl passed-on-value . | wc -l") == "0\n");
}

TEST_CASE("tenter hook is silent unless it objects") {
  Cli cli;
  cli.workspace.write(
      ".tenter/settings.json",
      R"j({"protect": [{"path": "a.lock"}], "permissions": {"deny": ["Bash(ls *)", "WebFetch(domain:a.test)"]}})j");
  cli.workspace.write(".claude/settings.json", R"({"hooks": "not ours to read"})");
  for (const Finished& run :
       {hook(cli, "Bash", command("npm test")), hook(cli, "Read", {{"file_path", "/etc/hosts"}}),
        hook(cli, "WebFetch", {{"url", "https://b.test/"}})}) {
    CHECK(run.code == 0);
    CHECK(run.out + run.err == "");
  }
  CHECK_THAT(hook(cli, "WebFetch", {{"url", "https://A.test/b"}}).out, has("a.test) denies"));
  CHECK_THAT(hook(cli, "Bash", command("git reset --hard")).out,
             has(R"("permissionDecision":"ask")") && has("git-discard"));
  CHECK(decision_in(hook(cli, "Read", {{"file_path", "~/.ssh/id_rsa"}})) == "ask");
  CHECK(decision_in(hook(cli, "Bash", command("ls"))) == "deny");
  CHECK(decision_in(hook(cli, "MultiEdit", {{"file_path", "a.lock"}})) == "deny");
  CHECK(decision_in(hook(cli, "apply_patch",
                         command("*** Begin Patch\n*** Update File: a.lock\n"))) == "deny");
  CHECK(decision_in(hook(cli, "Bash", command("git reset --hard"), {{"turn_id", "1"}})) == "deny");
}

TEST_CASE("tenter hook finds a patch's files despite the padding that Codex allows") {
  Cli cli;
  cli.workspace.write(".tenter/settings.json", R"({"protect": [{"path": "a.lock"}]})");
  const std::string line = GENERATE("  *** Update File: a.lock", "*** Delete File: a.lock \t\r",
                                    "\u00A0*** Add File: a.lock\u3000");
  CAPTURE(line);
  CHECK(decision_in(hook(cli, "apply_patch", command("*** Begin Patch\n" + line + '\n'))) ==
        "deny");
}

TEST_CASE("tenter hook blocks a patch of more files than it judges") {
  Cli cli;
  std::string patch;
  for (int i = 0; i < 10'001; ++i) patch += "*** Add File: " + std::to_string(i) + '\n';
  const auto run = hook(cli, "apply_patch", command(patch));
  CHECK(run.code == 2);
  CHECK_THAT(run.err, has("over 10,000 files"));
}

TEST_CASE("tenter hook takes the repository around the agent's directory for the workspace") {
  Cli cli;
  cli.workspace.write(".git/HEAD", "");
  cli.workspace.write("a/b", "");
  const json::object in_subfolder{{"cwd", (cli.workspace / "a").string()}};
  CHECK(hook(cli, "Bash", command("rm -rf * ../dist"), in_subfolder).out.empty());
  CHECK_THAT(hook(cli, "Bash", command("rm -rf ../*"), in_subfolder).out, has("delete-workspace"));
}

TEST_CASE("tenter hook blocks what it cannot read") {
  Cli cli;
  cli.options.input = GENERATE("", "{", R"({"tool_name": "Bash", "tool_input": {}})");
  const Finished run = Program{{TENTER_PROGRAM, "hook"}, cli.options}.finish();
  CHECK(run.code == 2);
  CHECK_THAT(run.err, has("stdin"));
}

TEST_CASE("the question shows a diff and always settles the next one") {
  Cli cli;
  cli.options.terminal = true;
  cli.workspace.write("a", "old\n");
  Program program{cli.scripted(script_of({write_call("a", "new\n"), command_call("touch b"),
                                          command_call("touch c")})),
                  cli.options};
  for (const char* text : {"-old", "+new", "Allow?"}) program.expect(text);
  program.type("y\n");
  for (const char* text : {"Bash(touch *)", "[a]lways"}) program.expect(text);
  program.type("a\n");
  CHECK(program.finish().code == 0);
  CHECK(cli.workspace.contains("c"));
}

}  // namespace tenter::test
