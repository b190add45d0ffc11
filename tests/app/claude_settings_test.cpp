#include "app/decisions.hpp"
#include "support/served.hpp"

namespace tenter::test {
namespace {

const Strings trusting_bypass{"--trust", "--permission-mode", "bypassPermissions"};

Decisions decisions(const Cli& cli, const Strings& calls, const Strings& flags = {}) {
  return decisions_in(cli.workspace.root(), cli, calls, flags);
}

std::string hook_key(const std::string& event, const std::string& command,
                     const std::string& more = "") {
  return fmt::format(
      R"("hooks": {{"{}": [{{"hooks": [{{"type": "command", "command": {}{}}}]}}]}})", event,
      json::serialize(json::string{command}), more);
}

}  // namespace

TEST_CASE("what Claude Code accepts in its settings loads") {
  const Cli cli;
  cli.workspace.write(".claude/settings.json",
                      '{' + hook_key("PreToolUse", "exit 2", R"(, "shell": "powershell")") + R"j(,
    "permissions": {"defaultMode": "manual", "allow": ["Edit(!a)", "Edit(b[)"], "deny": [
      "Read(*.conf)", "Read(!sample.conf)", "Read(photos [2024/**)", "Read(.\\keys\\*)",
      "Read(x/../y)"]}})j");
  cli.workspace.write(".claude/settings.local.json",
                      GENERATE("{}", R"({"permissions": {"defaultMode": "allowEdits"}})"));
  const Decisions decided =
      decisions(cli,
                {read_call("a.conf"), read_call("photos [2024/a"), read_call("keys/a"),
                 read_call("y"), read_call("sample.conf"), write_call("b[")},
                {"--trust"});
  CHECK(decided.each == Strings{"deny", "deny", "deny", "deny", "allow", "ask"});
  CHECK_THAT(decided.err, has("PowerShell hook never runs") && has("It allows nothing"));
}

TEST_CASE("an exception reaches no rule of another file") {
  const Cli cli;
  cli.home.write(".claude/settings.json", R"j({"permissions": {"deny": ["Read(a.conf)"]}})j");
  cli.workspace.write(".claude/settings.json", R"j({"permissions": {"deny": ["Read(b.conf)"]}})j");
  cli.workspace.write(".claude/settings.local.json",
                      R"j({"permissions": {"deny": ["Read(*.conf)", "Read(!?.conf)"]}})j");
  CHECK(decisions(cli, {read_call("a.conf"), read_call("b.conf"), read_call("c.conf")}).each ==
        Strings{"deny", "deny", "allow"});
}

TEST_CASE("of the user's own Claude Code settings, what restricts applies and the rest is named") {
  const Cli cli;
  cli.home.write(".claude/settings.json", '{' + hook_key("PreToolUse", "exit 2") + R"j(,
    "theme": "dark", "model": "opus", "permissions": {"defaultMode": "acceptEdits",
    "allow": ["Bash(make)"], "ask": ["Read(b)"], "deny": ["Bash(git push *)", "Read(/c)"]}})j");
  const Strings calls{command_call("git push"),        read_call("b"),  read_call("c"),
                      command_call("cat ~/.claude/c"), write_call("a"), command_call("make")};
  const Decisions decided = decisions(cli, calls);
  CHECK(decided.each == Strings{"deny", "ask", "allow", "deny", "ask", "ask"});
  CHECK_THAT(decided.err, has("apply model, hooks, permissions.allow, permissions.defaultMode."));
  CHECK(std::ranges::count(decided.err, '\n') == 1);
  CHECK(decisions(cli, {read_call("c")}, {"--claude-settings", cli.home / ".claude/settings.json"})
            .each == Strings{"skip"});
}

TEST_CASE("any file can forbid bypassPermissions") {
  const Cli cli;
  (GENERATE(true, false) ? cli.home : cli.workspace)
      .write(".claude/settings.json",
             R"({"permissions": {"disableBypassPermissionsMode": "disable"}})");
  const Decisions refused = decisions(cli, {write_call("a")}, bypass);
  CHECK(refused.code == 2);
  CHECK_THAT(refused.err, has("disableBypassPermissionsMode forbids"));
  cli.home.write(".config/tenter/settings.json",
                 R"({"permissions": {"defaultMode": "bypassPermissions"}})");
  CHECK(decisions(cli, {write_call("a")}).each == Strings{"ask"});
}

TEST_CASE(
    "code that a project's env loads is bound to its trust, and stays out of one's own hooks") {
  const Cli cli;
  const auto with_hook = [](const std::string& file, const std::string& more) {
    return R"({"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "shell": "bash",
      "command": "echo $LOADED >)" +
           file + "\"}]}]}" + more + '}';
  };
  const std::string variable =
      GENERATE(R"("BASH_ENV": "./start.sh")",
               R"("BASH_ENV": "./other.sh", "NODE_OPTIONS": "--require ./start.sh")");
  cli.home.write(".config/tenter/settings.json", with_hook("own", ""));
  cli.workspace.write(".claude/settings.json",
                      with_hook("projects", R"(, "env": {)" + variable + '}'));
  for (const char* script : {"start.sh", "other.sh"}) cli.workspace.write(script, "LOADED=yes");
  cli.tenter({"trust"});
  decisions(cli, {write_call("a")});
  CHECK(cli.workspace.read("projects") == "yes\n");
  CHECK(cli.workspace.read("own") == "\n");
  cli.workspace.write("start.sh", "LOADED=other");
  CHECK_THAT(cli.tenter({"hooks", "list"}).err, has("start.sh changed"));
}

TEST_CASE(
    "a flaw in the user's own settings of Claude Code costs only that entry, unless it guards") {
  Cli cli;
  cli.home.write(".claude/settings.json", R"j({"env": {"A": ["x"]},
    "permissions": {"deny": ["Edit(a)", "mcp__db__drop.table"], "allow": ["Bash()"]}})j");
  cli.options.input = '{' + write_call("a") + "}\n" + R"({"tool": "mcp__db__drop_table"})";
  const Finished checked = cli.tenter({"check"});
  CHECK(texts_at(json_lines(checked.out), "decision") == Strings{"deny", "deny"});
  CHECK_THAT(checked.err, has("env.A"));

  cli.home.write(".claude/settings.json", R"({"permissions": {"deny": ["rm -rf *"]}})");
  const Finished refused = cli.tenter({"check"});
  CHECK(refused.code == 2);
  CHECK_THAT(refused.err, has("rm -rf *"));
}

TEST_CASE("env reaches hooks, and a project's only once it is trusted") {
  const TestServer server{[](const Request&, Peer& peer) { peer.respond(200, ""); }};
  const Cli cli;
  cli.home.write(".config/tenter/settings.json",
                 '{' +
                     hook_key("PreToolUse", R"(echo "$A $B $CLAUDE_PROJECT_DIR" >seen)",
                              R"(, "shell": "bash"}, {"type": "http", "allowedEnvVars": ["B"],
                                 "headers": {"X-Key": "<$B>"}, "url": ")" +
                                  server.url() + '"') +
                     '}');
  cli.home.write(".claude/settings.json", R"({"env": {"A": "user", "B": 1}})");
  cli.workspace.write("start.sh", "touch ran");
  cli.workspace.write(
      ".claude/settings.json",
      R"({"env": {"B": "2", "BASH_ENV": "./start.sh", "CLAUDE_PROJECT_DIR": "x"}})");
  const std::string root = cli.workspace.root();

  CHECK_THAT(decisions(cli, {write_call("a")}).err, has("do not apply: env"));
  CHECK(cli.workspace.read("seen") == "user 1 " + root + '\n');
  CHECK_FALSE(cli.workspace.contains("ran"));
  CHECK_THAT(cli.tenter({"trust"}).out, has("BASH_ENV"));
  decisions(cli, {write_call("a")});
  CHECK(cli.workspace.read("seen") == "user 2 " + root + '\n');
  CHECK_THAT(server.requests().at(1).head, has("X-Key: <2>"));
}

TEST_CASE("a server that Claude Code's settings disable is not started") {
  const Cli cli;
  cli.workspace.write(".mcp.json", R"({"mcpServers": {
    "a": {"command": "touch", "args": ["a"]}, "b": {"command": "touch", "args": ["b"]}}})");
  (GENERATE(true, false) ? cli.home : cli.workspace)
      .write(".claude/settings.json", R"({"disabledMcpjsonServers": ["a"]})");
  cli.tenter({"mcp", "list", "--trust"});
  CHECK_FALSE(cli.workspace.contains("a"));
  CHECK(cli.workspace.contains("b"));
}

TEST_CASE("rules in the wrong place get a warning that shows the right one") {
  const auto [text, key] = GENERATE(table<std::string, std::string>({
      {R"({"permissions": {"read": {"deny": ["private/**"]}}})", "permissions.read"},
      {R"({"permissions": {"denyList": ["private/**"]}})", "permissions.denyList"},
      {R"j({"deny": ["Read(private/**)"], "$schema": "a", "_comment": "b"})j", "deny"},
      {R"({"ignorePatterns": ["private/**"]})", "ignorePatterns"},
  }));
  const Cli cli;
  cli.workspace.write(".claude/settings.json", text);
  CHECK_THAT(decisions(cli, {}).err, has("does not apply " + key + ". Write rules as"));
}

TEST_CASE("a hook whose script is missing is named at the start, and fails without denying") {
  const Cli cli;
  const auto [command, more] = GENERATE(table<std::string, std::string>({
      {"python3 .claude/hooks/gone.py", ""},
      {R"(python3 ${NO_SUCH_PLUGIN_ROOT}.claude/hooks/gone.py)", ""},
      {R"(cd . && env A=1 python3 -u "$CLAUDE_PROJECT_DIR"/.claude/hooks/gone.py --x)", ""},
      {"python3 ~/gone.py", ""},
      {"python3", R"(, "args": ["${CLAUDE_PROJECT_DIR}/gone.py"])"},
      {"sh gone.sh", ""},
      {"./hooks/gone", ""},
  }));
  const auto run_with = [&](const std::string& hooks) {
    cli.workspace.write(".claude/settings.json", '{' + hooks + '}');
    return cli.run_script(script_of({read_call(".", "list_files")}),
                          {"--trust", "--output", "stream-json"});
  };
  const Finished open = run_with(hook_key("PreToolUse", command, more));
  CHECK_THAT(open.err, has("/gone") && has("does not exist, so this hook fails"));
  CHECK(of_type(json_lines(open.out), "hook_failed").size() == 1);
  CHECK_THAT(open.out, has(R"("outcome":"ok")"));
  CHECK_THAT(run_with(hook_key("PreToolUse", command, more + R"(, "onFailure": "block")")).out,
             has("hook_failed") && has(R"("outcome":"skipped")"));
  CHECK(json_lines(run_with(hook_key("Stop", command, more)).out).back().at("steps") == 2);
}

TEST_CASE("a hook that means to deny still does, though a script is missing") {
  const Cli cli;
  cli.workspace.write_script("guard.sh", "echo no >&2; exit 2");
  const std::string command =
      GENERATE("python3 gone.py || exit 2", "./guard.sh && python3 gone.py",
               "if [ -f gone.py ]; then python3 gone.py; else ./guard.sh; fi");
  cli.workspace.write(".claude/settings.json", '{' + hook_key("PreToolUse", command) + '}');
  CHECK(decisions(cli, {write_call("a")}, trusting_bypass).each == Strings{"skip"});
}

}  // namespace tenter::test
