#include "support/program.hpp"

namespace tenter::test {
namespace {

Strings outcomes_of(const Finished& run) {
  Strings outcomes;
  for (const json::object& event : json_lines(run.out)) {
    if (event.at("type") == "tool_finished") outcomes.push_back(text_at(event, "outcome"));
  }
  return outcomes;
}

}  // namespace

TEST_CASE("an untrusted workspace can only restrict") {
  const Cli cli;
  cli.workspace.write(".tenter/settings.json", R"({
    "protect": [{"path": "*.lock"}, {"path": "!my.lock"}],
    "auditLog": "audit.jsonl",
    "format": [{"glob": "*.txt", "command": ["sed", "-i", "s/x/formatted/"]}],
    "permissions": {"defaultMode": "acceptEdits"}})");
  const std::string script =
      script_of({write_call("yarn.lock"), write_call("my.lock"), write_call("a.txt")});

  const Finished untrusted = cli.run_script(script, {"--output", "stream-json"});
  CHECK(outcomes_of(untrusted) == Strings{"skipped", "skipped", "denied"});
  CHECK_THAT(untrusted.err,
             has("auditLog, protect[1].path, format, permissions.defaultMode") && has("--trust"));
  CHECK_FALSE(cli.workspace.contains(".tenter/audit.jsonl"));

  const Finished trusted = cli.run_script(script, {"--output", "stream-json", "--trust"});
  CHECK(outcomes_of(trusted) == Strings{"skipped", "ok", "ok"});
  CHECK(cli.workspace.read("a.txt") == "formatted");
  CHECK(json_lines(cli.workspace.read(".tenter/audit.jsonl")).size() == 3);
}

TEST_CASE("lists accumulate and a later scalar wins") {
  const Cli cli;
  cli.home.write(".config/tenter/settings.json",
                 R"({"protect": [{"path": "a"}], "permissions": {"defaultMode": "plan"}})");
  cli.workspace.write(".claude/settings.json",
                      R"({"theme": "dark", "permissions": {"defaultMode": "acceptEdits"}})");
  cli.home.write("extra.json", R"({"protect": [{"path": "b"}]})");
  const std::string script = script_of({write_call("a"), write_call("b"), write_call("c")});
  Strings flags{"--output", "stream-json", "--trust", "--settings", cli.home / "extra.json"};

  CHECK(outcomes_of(cli.run_script(script, flags)) == Strings{"skipped", "skipped", "ok"});
  flags.insert(flags.end(), {"--permission-mode", "dontask"});
  CHECK(outcomes_of(cli.run_script(script, flags)).back() == "denied");
}

TEST_CASE("settings load as editors save them") {
  const Cli cli;
  const std::string text = GENERATE(
      "\xEF\xBB\xBF{\r\n\r\n\"protect\": [{\"path\": \"a\",},],\r\n}\r\n",
      R"j({"protect": [{"path": "a"}], "permissions": {"ask": ["Bash(\"./my script\")"]}})j",
      "/* top */ {\"protect\": [{\"path\": \" a \"}], \"hooks\": {}, \"model\": null} // end");
  cli.workspace.write(".tenter/settings.json", text);
  cli.workspace.write(".claude/settings.json", "");
  cli.workspace.write(".claude/settings.local.json", "// nothing yet");
  CHECK(outcomes_of(cli.run_script(script_of({write_call("a")}), {"--output", "stream-json"})) ==
        Strings{"skipped"});
}

TEST_CASE("a path is protected though it is typed loosely") {
  const Cli cli;
  const std::string pattern = GENERATE("*.{h, c}", "src//a.c");
  cli.workspace.write(".tenter/settings.json", R"({"protect": [{"path": ")" + pattern + "\"}]}");
  CHECK(outcomes_of(cli.run_script(script_of({write_call("src/a.c")}),
                                   {"--output", "stream-json"})) == Strings{"skipped"});
}

TEST_CASE("settings that cannot take effect get a warning") {
  const Cli cli;
  cli.workspace.write(
      ".tenter/settings.json",
      R"({"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "src/g.sh"}]}]}})");
  cli.workspace.write("src/g.sh", "#!/bin/sh\r\nexit 2\r\n");
  fs::permissions(cli.workspace / "src/g.sh", fs::perms::owner_all);
  CHECK_THAT(cli.tenter({"hooks", "list", "--trust"}).err, has("src/g.sh has Windows line ends"));
}

TEST_CASE("a path with brackets or braces is protected as it is spelt") {
  const Cli cli;
  cli.workspace.write(".tenter/settings.json",
                      R"({"protect": [{"path": "app/[locale]/*.[jt]s"}, {"path": "{{name}}/"}]})");
  const std::string script = script_of(
      {write_call("app/[locale]/a.ts"), write_call("{{name}}/a"), write_call("app/[locale]/a.md")});
  CHECK(outcomes_of(cli.run_script(script, {"--output", "stream-json"})) ==
        Strings{"skipped", "skipped", "denied"});
}

TEST_CASE("a path from the home folder means that folder, and makes none in the workspace") {
  Cli cli;
  const Strings flags{"--permission-mode", "acceptEdits", "--output", "stream-json"};
  const std::string script =
      script_of({write_call("~/a"), write_call("$HOME/b"), write_call("${HOME}/c"),
                 write_call("~root/d"), write_call("$TMPDIR/e")});
  const Finished run = cli.run_script(script, flags);
  CHECK(outcomes_of(run) == Strings(5, "error"));
  CHECK_THAT(run.out, has((cli.home / "a").string() + " is outside the workspace"));
  CHECK(fs::is_empty(cli.workspace.root()));

  cli.options.environment = {"HOME=" + cli.workspace.root().string(),
                             "TENTER_STATE_DIR=" + cli.home.root().string()};
  cli.run_script(script_of({write_call("~/a"), write_call("./~/b"), write_call("$id/c"),
                            write_call("~$d.docx")}),
                 flags);
  for (const char* file : {"a", "~/b", "$id/c", "~$d.docx"}) CHECK(cli.workspace.contains(file));
}

TEST_CASE("a hook is told where a path from the home folder leads") {
  const Cli cli;
  cli.home.write(".config/tenter/settings.json", R"({"hooks": {"PreToolUse": [{"hooks": [
    {"type": "command", "command": "cat >seen"}]}]}})");
  cli.run_script(script_of({write_call("~/a")}));
  CHECK(json::parse(cli.workspace.read("seen")).at_pointer("/tool_input/file_path") ==
        (cli.home / "a").c_str());
}

TEST_CASE("a mistake in settings names the file and the key or line") {
  const auto [text, place] = GENERATE(table<std::string, std::string>({
      {"{\n\"model\": \"a\"\n\"format\": true}", "line 3"},
      {"{\n\"model\": \"a\"", "ends early"},
      {"{}\n}", "line 2"},
      {"{\"protect\": [],\n\"protect\": []}", "line 2: the key \"protect\" appears twice"},
      {"\xFF\xFE{\0}\0"s, "UTF-16"},
      {repeat("[", 1000), "64 levels"},
      {repeat(" ", 2'000'000), "larger than 1 MiB"},
      {"[]", "must be an object"},
      {R"({"AuditLog": "a"})", "write it as \"auditLog\""},
      {R"({"protect": [{"path": "a", "mesage": ""}]})", "protect[0].mesage"},
      {R"({"protect": [{"path": "config\\a.json"}]})", "protect[0].path"},
      {R"({"format": [{"glob": "*", "command": "ruff format"}]})", "format[0].command"},
      {R"({"permissions": {"defaultMode": "yolo"}})", "permissions.defaultMode"},
      {R"j({"permissions": {"deny": ["Bash(rm *"]}})j", "permissions.deny[0]"},
      {R"j({"permissions": {"ask": ["Shell(rm *)"]}})j", "no such tool"},
      {R"j({"permissions": {"deny": ["Bash(git\u00a0push *)"]}})j", "no-break space"},
      {R"j({"permissions": {"deny": ["Edit(\"src/**\")"]}})j", "inner quotes"},
      {R"j({"permissions": {"deny": ["Bash('git push *')"]}})j", "inner quotes"},
      {R"j({"permissions": {"deny": ["Bash(a\u0000)"]}})j", "has a NUL"},
      {R"({"protect": [{"path": "'my file'"}]})", "inner quotes"},
      {R"({"permission": {}})", "write it as \"permissions\""},
      {"{\"model\": \"caf\xE9\"}", "save the file as UTF-8"},
      {R"({"riskGuard": {"disable": ["git"]}})", "riskGuard.disable"},
      {R"({"sandbox": {"mode": "yes"}})", "sandbox.mode"},
      {R"({"sandbox": {"writable": ["$HOME/a"]}})", "sandbox.writable[0]"},
  }));
  const Cli cli;
  cli.workspace.write(".tenter/settings.json", text);
  const Finished run =
      cli.run_script(script_of({write_call("a")}), {"--permission-mode", "acceptEdits"});
  CHECK(run.code == 2);
  CHECK_THAT(run.err, has(".tenter/settings.json") && has(place));
  CHECK_FALSE(cli.workspace.contains("a"));
}

}  // namespace tenter::test
