#include "support/guard_rig.hpp"

namespace tenter::test {
namespace {

/// Its commands run as scripts, so that the analysis cannot see what they do.
struct ProtectionRig : CallRig {
  explicit ProtectionRig(bool sandboxed = false) {
    if (sandboxed) tools = standard_tools(Workspace{workspace.root()}, {.sandbox = Sandbox{{}}});
    hooks.register_hook(protect_paths_hook({{"package.json", "Use npm.", {"sh npm.sh *"}}}));
    workspace.write("npm.sh", "echo $1 >package.json");
    shell(workspace.root(),
          new_repository +
              "echo node_modules >.gitignore; mkdir lib node_modules; echo one | tee "
              "{.,lib,node_modules}/package.json; "
              "git add .; git commit -qm one; git switch -qc other; echo two >package.json; "
              "git rm -qr lib; git commit -qam two; git switch -q main; sleep 0.02");
  }

  std::string run_script(const std::string& script, const std::string& before = "") {
    workspace.write("script.sh", script);
    return run_command(before + "bash script.sh");
  }
};

}  // namespace

TEST_CASE("a command that shows a change to a protected file is skipped") {
  CheckRig rig;
  rig.hooks.register_hook(
      protect_paths_hook({{"package.json", "Use npm.", {"npm pkg *"}}, {"vendor/"}}));
  rig.folder.write("app/package.json", "");
  rig.folder.write("app/a/b", "");
  fs::create_symlink("package.json", rig.root / "alias");
  CHECK(rig.other_than("skip", {"echo >package.json", "cd a && sed -i s/a/b/ ../*.json",
                                "mv package.json a", "rm package.json", "cp /tmp/package.json .",
                                "x | tee alias", "npm pkg get >package.json", "rm -r vendor",
                                "python3 -c \"open('package.json', 'w')\"",
                                "echo >.tenter/settings.json", "cp a .git/hooks/pre-commit",
                                "git config core.hooksPath x", "rm .claude/settings.local.json"}) ==
        Strings{});
  CHECK(rig.other_than("allow", {"cat package.json", "cp package.json /tmp/", "npm pkg set a=b",
                                 "echo >my-package.json", "git checkout other -- package.json",
                                 "git config user.name"}) == Strings{});
  for (const char* path : {".git/config", "a/.git/hooks/x", ".claude/settings.json"})
    CHECK(rig.check("write_file", {{"path", path}, {"content", ""}}).decided_by == "protect_paths");
}

TEST_CASE("what a script does to a protected file does not land") {
  const std::string script = GENERATE(
      "echo new >package.json", "rm package.json", "chmod 777 package.json",
      "rm package.json; mkdir package.json", "ln -sf npm.sh package.json",
      "mv lib moved; ln -s node_modules lib", "echo new >package.json; exit 1",
      "echo package.json >>.gitignore; echo new >package.json",
      "echo new >package.json; git commit -qam x", "git show other:package.json >package.json",
      "git rm -q package.json; git commit -qm x", "mkdir a; echo new >a/package.json");
  const bool sandboxed = GENERATE(false, true);
  if (sandboxed && !sandbox_works()) return;
  CAPTURE(script, sandboxed);
  ProtectionRig rig{sandboxed};
  const std::string before =
      shell(rig.workspace.root(), "stat -c %A package.json lib lib/package.json");
  CHECK_THAT(rig.run_script(script), has(" protected.") && has("Use npm."));
  CHECK(shell(rig.workspace.root(), "stat -c %A package.json lib lib/package.json") == before);
  CHECK(shell(rig.workspace.root(), "cat {.,lib,node_modules}/package.json") == "one\none\none\n");
  CHECK_FALSE(rig.workspace.contains("a/package.json"));
  CHECK(shell(rig.workspace.root(), "git log --format=%s") == "one\n");
}

TEST_CASE("only a command made of exceptions may change a protected file") {
  ProtectionRig rig;
  rig.run_command("sh npm.sh new 2>&1 | tail");
  CHECK(rig.workspace.read("package.json") == "new\n");
  rig.run_script("true", "sh npm.sh newer && ");
  CHECK(rig.workspace.read("package.json") == "new\n");
}

TEST_CASE("dependencies and what git checks out stay as they are") {
  const bool sandboxed = GENERATE(false, true);
  if (sandboxed && !sandbox_works()) return;
  ProtectionRig rig{sandboxed};
  const auto [text, script, content] = GENERATE(table<std::string, std::string, std::string>({
      {"", "echo new >node_modules/package.json", "one\n"},
      {"", ": >.gitignore", "one\n"},
      {"git switch -q other; exit; ", "", "two\n"},
      {"git switch -q other && ", "true", "two\n"},
      {"git merge -q other && ", "true", "two\n"},
      {"git checkout -q other -- package.json && ", "true", "two\n"},
      {"", "git switch -q other", "two\n"},
  }));
  INFO(text << script);
  CHECK_THAT(rig.run_script(script, text), !has("protected"));
  CHECK(rig.workspace.read("package.json") == content);
  CHECK(rig.workspace.contains("node_modules/package.json"));
}

TEST_CASE("a checkout stays when git converts its line ends") {
  ProtectionRig rig;
  rig.workspace.write(".git/info/attributes", "*.json text eol=crlf\n");
  rig.run_script("true", "git switch -q other && ");
  CHECK(rig.workspace.read("package.json") == "two\r\n");
}

TEST_CASE("what would leave a wreck does not land") {
  ProtectionRig rig;
  shell(rig.workspace.root(),
        "touch lib/a; git switch -qc odd; mkdir .claude; touch .claude/settings.json; "
        "git add .claude; git commit -qm x; git switch -q main");
  CHECK_THAT(rig.run_command(GENERATE("rm -r lib", "mv lib moved", "git switch odd")),
             has("None of this call's changes were applied"));
  CHECK(rig.workspace.contains("lib/a"));
  CHECK(shell(rig.workspace.root(), "git branch --show-current") == "main\n");
}

TEST_CASE("neither an ignore rule nor a blind redirect gets a change through") {
  ProtectionRig rig;
  rig.workspace.write(".gitignore", "package.json\n");
  rig.workspace.write("name", "package.json");
  rig.run_command(GENERATE("sh npm.sh one; ", "git switch -q main; ") + "echo new >$(cat name)"s);
  CHECK(rig.workspace.read("package.json") == "one\n");
}

TEST_CASE("a checkout does not cover an edit that follows it") {
  ProtectionRig rig;
  rig.run_script("echo new >package.json",
                 GENERATE("git switch -qc new && ", "git commit -qam x; git switch -qc new; "));
  CHECK(rig.workspace.read("package.json") == "one\n");
}

TEST_CASE("a protected file does not change by way of git's index, a commit or a stash") {
  const bool sandboxed = GENERATE(false, true);
  if (sandboxed && !sandbox_works()) return;
  const auto [script, checkout] = GENERATE(table<std::string, std::string>({
      {"echo new >package.json; git commit -qam x; echo one >package.json", "git reset -q --hard"},
      {"git update-index --cacheinfo 100644,$(echo new | git hash-object -w --stdin),package.json",
       "git restore package.json"},
      {"echo new >package.json; git stash -q", "git stash pop"},
      {"git switch -qc x; echo new >package.json; git commit -qam x; git switch -q main",
       "git merge x"},
  }));
  CAPTURE(sandboxed, script);
  ProtectionRig rig{sandboxed};
  CHECK_THAT(rig.run_script(script), has("package.json is protected"));
  rig.run_command(checkout);
  CHECK(rig.workspace.read("package.json") == "one\n");
}

TEST_CASE("a script may commit, stash and unstage the user's own edit of a protected file") {
  const bool sandboxed = GENERATE(false, true);
  if (sandboxed && !sandbox_works()) return;
  ProtectionRig rig{sandboxed};
  rig.workspace.write("package.json", "mine\n");
  for (const char* script :
       {"git stash -q; git stash pop -q", "git add -A", "git restore --staged package.json",
        "git commit -qam mine", "git reset -q HEAD~1"})
    CHECK_THAT(rig.run_script(script), !has("protected"));
  CHECK(rig.workspace.read("package.json") == "mine\n");
}

TEST_CASE("settings and git's hooks and config hold against any script") {
  const bool sandboxed = GENERATE(false, true);
  if (sandboxed && !sandbox_works()) return;
  ProtectionRig rig{sandboxed};
  rig.workspace.write(".claude/settings.json", "{}");
  const std::string config = rig.workspace.read(".git/config");
  rig.run_script(
      "git config alias.a b; echo x >.git/hooks/pre-commit; echo x >.git/commondir; mkdir .tenter\n"
      "mv .claude old; mkdir .claude; echo x | tee .{tenter,claude}/settings.json "
      ".claude/settings.local.json");
  CHECK(rig.workspace.read(".git/config") == config);
  CHECK(rig.workspace.read(".claude/settings.json") == "{}");
  for (const char* file : {".git/hooks/pre-commit", ".git/commondir", ".tenter/settings.json",
                           ".claude/settings.local.json"})
    CHECK_FALSE(rig.workspace.contains(file));
}

TEST_CASE("git may make a repository and note an upstream") {
  CallRig rig;
  rig.hooks.register_hook(protect_paths_hook());
  CHECK(rig.run_command(new_repository + "git commit -qm a --allow-empty") == "[No output.]");
  CHECK(rig.run_command("git switch -q --track -c topic main; git config branch.topic.merge") ==
        "refs/heads/main\n");
  CHECK_THAT(rig.workspace.read(".git/config"), has("a@example.com") && has("topic"));
}

TEST_CASE("a protected file holds against a custom tool and a cancelled command") {
  ProtectionRig rig;
  rig.state = AgentState{"Go.", {.workspace = Workspace{rig.workspace.root()}}};
  rig.tools.add({"custom", "", any_object(), [&](const Invocation&) -> Task<ToolResult> {
                   rig.workspace.write("package.json", "new");
                   co_return ToolResult{};
                 }});
  CHECK_THAT(rig.call("custom", {}), has("package.json is protected"));
  rig.loop.cancel_when_written(rig.workspace / "ready");
  rig.run_script("echo new >package.json; echo >ready; sleep 600");
  CHECK(rig.outcomes().back() == "cancelled");
  CHECK(rig.workspace.read("package.json") == "one\n");
}

}  // namespace tenter::test
