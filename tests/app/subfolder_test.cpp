#include "app/decisions.hpp"
#include "support/guard_rig.hpp"
#include "support/mcp_rig.hpp"
#include "support/served.hpp"

namespace tenter::test {
namespace {

/// `workspace` is the root of a repository, and Tenter starts in `web`.
struct Monorepo : Cli {
  Monorepo() {
    workspace.write("packages/web/src/a.txt", "");
    shell(workspace.root(), "git init -q -b main");
  }

  Finished below(Strings arguments) const {
    arguments.insert(arguments.begin(), TENTER_PROGRAM);
    arguments.insert(arguments.end(), {"--workspace", web});
    return Program{arguments, options}.finish();
  }

  /// Gives the results of the calls.
  Strings run_below(const Strings& calls, const Strings& flags = {}) const {
    home.write("script.json", script_of(calls));
    Strings arguments{"run",      "Go.",
                      "--model",  "script:" + (home / "script.json").string(),
                      "--output", "stream-json"};
    arguments.insert(arguments.end(), flags.begin(), flags.end());
    return texts_at(of_type(json_lines(below(arguments).out), "tool_finished"), "result");
  }

  fs::path web = workspace / "packages/web";
};

std::string with_hook(const std::string& command, const std::string& more = "") {
  return fmt::format(
      R"({{"hooks": {{"PreToolUse": [{{"hooks": [{{"type": "command", "command": {}{}}}]}}]}}}})",
      json::serialize(json::string{command}), more);
}

}  // namespace

TEST_CASE("in a subfolder, each settings file's patterns start at its own folder") {
  const Monorepo repo;
  repo.workspace.write(".claude/settings.json", R"j({"permissions": {"deny": [
    "Bash(git push *)", "Edit(/src/**)", "Edit(packages/web/dist/**)", "Read(*.log)"]}})j");
  repo.workspace.write(".tenter/settings.json", R"({"protect": [
    {"path": "/package.json"}, {"path": "packages/*/schema.sql"}, {"path": "yarn.lock"}]})");
  repo.workspace.write("packages/.tenter/settings.json", R"({"protect": [{"path": "/web/b"}]})");
  repo.workspace.write("packages/web/.claude/settings.json",
                       R"j({"permissions": {"ask": ["Edit(/lib/**)"]}})j");
  repo.home.write(".config/tenter/settings.json", R"({"protect": [{"path": "/mine"}]})");

  const Decisions decided = decisions_in(
      repo.web, repo,
      {command_call("git push origin"), write_call("dist/a"), read_call("x/a.log"),
       write_call("schema.sql"), write_call("x/yarn.lock"), write_call("b"), write_call("mine"),
       command_call("echo >../../package.json"), command_call("echo >../../.mcp.json"),
       write_call("lib/a"), write_call("src/a.txt"), write_call("package.json")},
      bypass);
  CHECK(decided.each == Strings{"deny", "deny", "deny", "skip", "skip", "skip", "skip", "skip",
                                "skip", "ask", "allow", "allow"});
  CHECK(decided.err.empty());
}

TEST_CASE("a rule of the repository allows in a subfolder only what it allows at the root") {
  const Monorepo repo;
  repo.workspace.write(
      ".claude/settings.json",
      R"j({"permissions": {"allow": ["Edit(src/**)", "Edit(packages/*/doc/**)"]}})j");
  const Strings calls{write_call("src/a.txt"), write_call("doc/a")};
  CHECK(decisions_in(repo.web, repo, calls).each == Strings{"ask", "ask"});
  CHECK(decisions_in(repo.web, repo, calls, {"--trust"}).each == Strings{"ask", "allow"});
  const Strings named{"--claude-settings", repo.web / "../../.claude/settings.json"};
  CHECK(decisions_in(repo.web, repo, calls, named).each == Strings{"ask", "allow"});
}

TEST_CASE("settings above the repository, or above a folder that is in none, do not apply") {
  const Monorepo repo;
  repo.workspace.write(".tenter/settings.json", R"({"protect": [{"path": "a"}]})");
  if (GENERATE(true, false)) {
    repo.workspace.write("packages/.git", "gitdir: elsewhere");
  } else {
    fs::remove_all(repo.workspace / ".git");
  }
  CHECK(decisions_in(repo.web, repo, {write_call("a")}, bypass).each == Strings{"allow"});
}

TEST_CASE("the repository's hooks run at its root, under the trust that was given there") {
  const Monorepo repo;
  const std::string command =
      GENERATE("hooks/guard.sh", R"(sh "$CLAUDE_PROJECT_DIR"/hooks/guard.sh)");
  repo.workspace.write(".claude/settings.json",
                       with_hook(command, R"j(, "if": "Edit(packages/web/src/**)")j"));
  repo.workspace.write_script("hooks/guard.sh", R"(cat >seen; echo "in $PWD." >&2; exit 2)");
  repo.workspace.write_script("packages/web/hooks/guard.sh", "exit 0");
  const Strings calls{write_call("src/a.txt"), write_call("b")};
  CHECK_THAT(decisions_in(repo.web, repo, calls, bypass).err, has("not trusted"));

  repo.tenter({"trust"});
  const Strings results = repo.run_below(calls, bypass);
  CHECK_THAT(results.at(0), has("in " + repo.workspace.root().string() + '.'));
  CHECK_THAT(results.at(1), has("Created"));
  CHECK(json::parse(repo.workspace.read("seen")).at("cwd") == repo.web.c_str());
  CHECK_THAT(repo.below({"hooks", "list"}).out, has("guard.sh"));

  repo.workspace.write_script("hooks/guard.sh", "exit 0");
  const Decisions lapsed = decisions_in(repo.web, repo, calls, bypass);
  CHECK(lapsed.code == 2);
  CHECK_THAT(lapsed.err, has("hooks/guard.sh changed"));
}

TEST_CASE("trust covers the folders that tenter trust has shown, and no others") {
  const Monorepo repo;
  repo.workspace.write(".claude/settings.json", R"j({"permissions": {"allow": ["Bash(make)"]}})j");
  repo.workspace.write("packages/web/.claude/settings.json",
                       R"j({"permissions": {"allow": ["Bash(ninja)"]}})j");
  const Strings calls{command_call("make"), command_call("ninja")};
  repo.tenter({"trust"});
  CHECK(decisions_in(repo.web, repo, calls).each == Strings{"allow", "ask"});
  CHECK_THAT(repo.below({"trust"}).out, has("Bash(make)") && has("Bash(ninja)"));
  CHECK(decisions_in(repo.web, repo, calls).each == Strings{"allow", "allow"});
  CHECK(decisions_in(repo.workspace.root(), repo, calls).each == Strings{"allow", "ask"});
  repo.below({"trust", "--revoke"});
  CHECK(decisions_in(repo.web, repo, calls).each == Strings{"ask", "ask"});
}

TEST_CASE("the repository's MCP servers start at its root") {
  const Monorepo repo;
  repo.workspace.write("server.py", read_bytes(mcp_server_script));
  repo.workspace.write(
      ".mcp.json", fmt::format(R"({{"mcpServers": {{"s": {{"command": "{}", "args": ["server.py"],
                      "env": {{"LOG": "${{CLAUDE_PROJECT_DIR}}/log"}}}}}}}})",
                               python));
  CHECK_THAT(repo.below({"mcp", "list", "--trust"}).out, has("s  ready"));
  CHECK(repo.workspace.contains("log"));
}

TEST_CASE("a protected file above the workspace is put back after a command outside the sandbox") {
  const Monorepo repo;
  repo.home.write(".config/tenter/settings.json", R"({"sandbox": {"mode": "off"}})");
  repo.workspace.write(".tenter/settings.json",
                       R"({"protect": [{"path": "/a.lock"}, {"path": "packages/web/src/"}]})");
  repo.workspace.write("a.lock", "kept");
  repo.workspace.write_script("packages/web/go.sh", "echo x >../../a.lock; echo x >src/a.txt");
  CHECK_THAT(repo.run_below({command_call("./go.sh")}, bypass).at(0), has("are protected"));
  CHECK(repo.workspace.read("a.lock") == "kept");
  CHECK(repo.workspace.read("packages/web/src/a.txt").empty());
}

TEST_CASE("a command that uses git in a subfolder leaves the repository's guarded files alone") {
  const Monorepo repo;
  repo.home.write(".config/tenter/settings.json",
                  GENERATE(R"({"riskGuard": {"disable": ["open-repository"]}})",
                           R"({"sandbox": {"mode": "off"}})"));
  repo.workspace.write(".tenter/settings.json", R"({"protect": [{"path": "/a.lock"}]})");
  repo.workspace.write("a.lock", "kept");
  repo.workspace.write_script("packages/web/go.sh",
                              "cd ../..; for f in a.lock .mcp.json .git/hooks/pre-commit free; "
                              "do echo x >$f; done");
  const std::string result = repo.run_below({command_call("git stash; ./go.sh")}, bypass).at(0);
  CHECK_THAT(result, has("added ../../free") && has("a.lock is protected"));
  CHECK(repo.workspace.read("a.lock") == "kept");
  CHECK_FALSE(repo.workspace.contains(".mcp.json"));
  CHECK_FALSE(repo.workspace.contains(".git/hooks/pre-commit"));
}

TEST_CASE("a switch that would change the repository's settings is refused in a subfolder") {
  const Monorepo repo;
  repo.workspace.write(".claude/settings.json", "{}");
  shell(repo.workspace.root(), R"(
    commit() { git add -A; git -c user.name=a -c user.email=a@b commit -qm a; }
    commit; git switch -qc other; echo >>.claude/settings.json; commit; git switch -q main)");
  CHECK_THAT(repo.run_below({command_call("git switch other")}, bypass).at(0),
             has("needs approval (The call changes ../../.claude/settings.json"));
}

TEST_CASE("the root's rules hold for a command that asks git for the root") {
  const Monorepo repo;
  repo.workspace.write(".tenter/settings.json",
                       R"j({"permissions": {"deny": ["Read(/private/**)"]}})j");
  repo.workspace.write("private/a", "telltale");
  CHECK_THAT(
      repo.run_below({command_call("cd $(git rev-parse --show-toplevel) && cat private/a")}, bypass)
          .at(0),
      has("Read(/private/**) denies"));
}

TEST_CASE("a line that opens the repository to more than git is asked about") {
  const Monorepo repo;
  if (!sandbox_works()) return;
  const Strings results = repo.run_below(
      {command_call("git stash; node build.js"), command_call("git stash; echo a >../a"),
       command_call("echo a >a; git stash; ls")},
      {"--permission-mode", "acceptEdits"});
  CHECK_THAT(results.at(0), has("open-repository"));
  CHECK_THAT(results.at(1), has("open-repository"));
  CHECK_THAT(results.at(2), !has("Permission denied"));
}

TEST_CASE("tenter hook applies the repository's settings when its workspace is a subfolder") {
  Monorepo repo;
  repo.workspace.write(".tenter/settings.json", R"({"protect": [{"path": "packages/web/a"}]})");
  repo.options.environment.push_back("CLAUDE_PROJECT_DIR=" + repo.web.string());
  repo.options.input = json::serialize(json::object{
      {"cwd", repo.web.c_str()}, {"tool_name", "Write"}, {"tool_input", {{"file_path", "a"}}}});
  CHECK_THAT(Program({TENTER_PROGRAM, "hook"}, repo.options).finish().out, has("is protected"));
}

TEST_CASE("tenter hook applies the settings of each folder down to the agent's") {
  Monorepo repo;
  repo.workspace.write("packages/.tenter/settings.json", R"({"protect": [{"path": "web/a"}]})");
  repo.options.input = json::serialize(json::object{
      {"cwd", repo.web.c_str()}, {"tool_name", "Write"}, {"tool_input", {{"file_path", "a"}}}});
  CHECK_THAT(Program({TENTER_PROGRAM, "hook"}, repo.options).finish().out, has("is protected"));
}

TEST_CASE("the repository's formatters match and run at its root") {
  const Monorepo repo;
  repo.workspace.write(".tenter/settings.json", R"({"format": [
    {"glob": "packages/*/src/*", "command": ["tools/format.sh", "style"]}]})");
  repo.workspace.write_script("tools/format.sh", R"(cat "$1" >"$2")");
  repo.workspace.write("style", "formatted");
  repo.run_below({write_call("src/a"), write_call("b")},
                 {"--trust", "--permission-mode", "acceptEdits"});
  CHECK(repo.workspace.read("packages/web/src/a") == "formatted");
  CHECK(repo.workspace.read("packages/web/b") == "x");
}

TEST_CASE("a tenant's workspace takes nothing from the folders above it") {
  Served server;
  server.workspace.write(".git/HEAD", "");
  server.workspace.write(".tenter/settings.json", R"({"protect": [{"path": "a"}]})");
  server.home.write(".claude/settings.json", R"j({"permissions": {"deny": ["Edit(a)"]}})j");
  server.start_scripted(script_of({write_call("a"), write_call("~/b")}), bypass);
  const auto results = of_type(server.run(), "tool_finished");
  CHECK(texts_at(results, "outcome") == Strings{"ok", "error"});
  CHECK_THAT(text_at(results.at(1), "result"), !has(server.home.root()));
}

}  // namespace tenter::test
