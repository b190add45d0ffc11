#include "support/guard_rig.hpp"
#include "support/test_server.hpp"

namespace tenter::test {
namespace {

struct SandboxRig : CallRig {
  SandboxRig() { confine({}); }

  void confine(SandboxOptions chosen) {
    sandbox = Sandbox{std::move(chosen)};
    tools = standard_tools(Workspace{workspace.root()}, {.sandbox = sandbox});
  }

  Scratch home;
  ScopedVariable variable{"HOME", home.root()};
  Sandbox sandbox;
};

/// Works in `packages/web` of a repository, whose branch `topic` changes `packages/lib/a`.
struct SubfolderRig : SandboxRig {
  explicit SubfolderRig(bool is_linked = false) {
    const fs::path first = is_linked ? main.root() : workspace.root();
    shell(first, new_repository + R"(mkdir -p packages/{web,lib} .tenter
      echo {} >.tenter/settings.json; echo 1 | tee packages/{web,lib}/a; git add .; git commit -qm a
      git switch -qc topic; echo 2 >packages/lib/a; git commit -qam b; git switch -q main)");
    if (is_linked) shell(first, "git worktree add -qb linked " + workspace.root().string());
    enter(workspace / "packages/web");
  }

  void enter(const fs::path& folder, SandboxOptions chosen = {}) {
    tools = standard_tools(Workspace{folder}, {.sandbox = Sandbox{std::move(chosen)}});
  }

  Scratch main;
};

}  // namespace

TEST_CASE("a sandboxed command writes only where it may and is told the setting") {
  if (!sandbox_works()) return;
  SandboxRig rig;
  rig.home.write("cache/a", "");
  CHECK_THAT(rig.run_command("touch made ~/cache/b"), has("sandbox.writable"));
  CHECK_THAT(rig.run_command("touch ~/b"), has("Read-only") && has("sandbox.writable"));
  CHECK(rig.workspace.contains("made"));
  CHECK_FALSE(rig.home.contains("cache/b"));
  CHECK_THAT(rig.run_command("grep CapEff /proc/self/status"), has("0000000000000000"));

  rig.confine({.writable = {rig.home / "cache"}});
  rig.run_command("touch ~/cache/b");
  CHECK(rig.home.contains("cache/b"));
}

TEST_CASE("credentials and hidden folders and /run do not show in the sandbox") {
  if (!sandbox_works()) return;
  SandboxRig rig;
  for (const char* file : {".ssh/id", ".netrc", ".npmrc", "plain"})
    rig.home.write(file, file + "_auth=\n"s);
  rig.workspace.write("deep/state/journal", "journal_auth\n");
  rig.confine({.readable = {"/", rig.home.root()}, .hidden = {rig.workspace / "deep/state"}});
  CHECK(rig.run_command("cat ~/.ssh/id ~/.netrc ~/.npmrc ~/plain deep/state/* 2>&-; ls -A /run") ==
        "plain_auth=\n");
  CHECK_THAT(rig.run_command("mv deep moved"), has("Exit code 1"));
  rig.confine({});
  CHECK_THAT(rig.run_command("cat ~/.ssh/id"), has("sandbox.readable"));

  rig.confine({.readable = {rig.home / ".ssh/id"}});
  CHECK(rig.run_command("cat ~/.ssh/id") == ".ssh/id_auth=\n");
}

TEST_CASE("the strict sandbox shows only the system and what is named") {
  if (!sandbox_works()) return;
  SandboxRig rig;
  rig.home.write("a", "a");
  rig.home.write("b", "b");
  rig.confine({.strict = true, .readable = {rig.home / "b"}});
  CHECK(rig.run_command("cat " + rig.home.root().string() +
                        "/*; ls -d /var/lib /home " TENTER_SOURCE_DIR
                        "/dev 2>&-; touch made") == "b");
  CHECK(rig.workspace.contains("made"));
  CHECK_THAT(rig.run_command("mkdir /x"), has("Read-only"));
  CHECK(rig.run_command("git init -q && git add . && git commit -qm a && git log --format=%an") ==
        "Tenter\n");
}

TEST_CASE("the sandbox has no network unless that is allowed") {
  if (!sandbox_works()) return;
  const TestServer server{in_turn({text_reply("Hi.")})};
  const std::string url = server.url();
  const std::string connect = "echo >/dev/tcp/127.0.0.1/" +
                              std::to_string(std::stoi(url.substr(url.rfind(':') + 1))) +
                              " && echo open";
  SandboxRig rig;
  CHECK_THAT(rig.run_command(connect), has("sandbox.network"));
  rig.confine({.network = true});
  CHECK(rig.run_command(connect) == "open\n");
}

TEST_CASE("a session's /tmp is its own and goes with it and so do its daemons") {
  if (!sandbox_works()) return;
  SandboxRig rig;
  const std::string name = rig.workspace.root().filename().string() + "-note";
  rig.run_command(
      "echo mine >/tmp/" + name +
      "; setsid flock lock sleep 600 >&- 2>&- & until ! flock -n lock true; do :; done");
  shell(rig.workspace.root(), "flock -w 20 lock true");
  CHECK(rig.run_command("cat /tmp/" + name) == "mine\n");
  const std::string find = "ls /tmp/" + name + " /tmp/tenter-sandbox-*/*/" + name + " 2>&- | wc -l";
  CHECK(shell("/", find) == "1\n");

  SECTION("when another session starts") {
    rig.state = AgentState{"Next."};
    rig.model = ScriptedModel{};
    CHECK_THAT(rig.run_command("cat /tmp/" + name), has("No such file"));
  }
  SECTION("when the sandbox goes") {
    rig.confine({});
  }
  CHECK(shell("/", find) == "0\n");
}

TEST_CASE("git works in the sandbox but cannot change its hooks or config") {
  if (!sandbox_works()) return;
  SandboxRig rig;
  const std::string setup = new_repository +
                            "git commit -qm a --allow-empty; git remote add origin x; "
                            "git update-ref refs/remotes/origin/topic HEAD; ";
  const bool is_linked = GENERATE(false, true);
  const Scratch main;
  shell(is_linked ? main.root() : rig.workspace.root(),
        setup + (is_linked ? "git worktree add -qb linked " + rig.workspace.root().string() : ""));
  CHECK(rig.run_command("git switch -q topic && echo a >a && git add a && git commit -qm b && git "
                        "checkout -q - && "
                        "git merge -q topic  && cat a") == "a\n");
  CHECK_THAT(rig.run_command("git config a.b c"), has("git -c"));
  CHECK_THAT(rig.run_command("touch $(git rev-parse --git-path hooks)/x"), has("Read-only"));
  CHECK_THAT(rig.run_command("mv .git moved"), has("Exit code 1"));
}

TEST_CASE("git works from a subfolder of a repository") {
  if (!sandbox_works()) return;
  SubfolderRig rig{GENERATE(false, true)};
  CHECK(rig.run_command("git status --short; git log --format=%s") == "a\n");
  CHECK(rig.run_command("echo 3 >a && git stash -q && git switch -q topic && git stash pop -q && "
                        "git add a && git commit -qm c && cat a ../lib/a") == "3\n2\n");
  rig.workspace.write("packages/web/save.sh", "git add . && git commit -qm d && echo saved");
  CHECK(rig.run_command("sh save.sh") == "saved\n");
}

TEST_CASE("a subfolder gets no more of its repository than git needs") {
  if (!sandbox_works()) return;
  SubfolderRig rig{GENERATE(false, true)};
  rig.workspace.write("packages/web/stray.sh", "touch ../lib/b");
  for (const char* line : {"git status; touch ../lib/b", "git add . && touch ../lib/b",
                           "git switch -qc new; sh stray.sh && git commit -qam a"})
    CHECK_THAT(rig.run_command(line), has("Read-only"));
  for (const std::string attempt : {"git config a.b c", "touch $(git rev-parse --git-path hooks)/x",
                                    "mv ../../.git ../../b", "echo >../../.tenter/settings.json",
                                    "mv ../../.tenter ../../b", "mv ../../packages ../../b"}) {
    CAPTURE(attempt);
    CHECK_THAT(rig.run_command("git stash -q; " + attempt),
               has("Exit code") && (has("Read-only") || has("busy")));
  }
}

TEST_CASE("a repository's protected files are kept from a command in a subfolder") {
  if (!sandbox_works()) return;
  SubfolderRig rig;
  rig.hooks.register_hook(
      protect_paths_hook({{.pattern = "packages/lib/a", .folder = rig.workspace.root()}}));
  rig.workspace.write("packages/web/edit.sh",
                      "cd ../..; echo 9 | tee .mcp.json .git/commondir packages/lib/a");
  CHECK_THAT(rig.run_command("git switch -q main && sh edit.sh"),
             has("None of this call's changes were applied"));
  CHECK_FALSE(rig.workspace.contains(".mcp.json"));
  CHECK_FALSE(rig.workspace.contains(".git/commondir"));
  CHECK(rig.workspace.read("packages/lib/a") == "1\n");
  CHECK(rig.run_command("git switch -q topic && cat ../lib/a") == "2\n");
  CHECK(rig.workspace.read("packages/lib/a") == "2\n");
}

TEST_CASE("git in a submodule opens nothing of the project around it") {
  if (!sandbox_works()) return;
  SubfolderRig rig;
  shell(rig.main.root(), new_repository + "git commit -qm a --allow-empty");
  shell(rig.workspace.root(), "git -c protocol.file.allow=always submodule add -q " +
                                  rig.main.root().string() + " vendor");
  rig.enter(rig.workspace / "vendor");
  CHECK_THAT(rig.run_command("touch b; git add b; git stash -q && echo stashed; touch ../made"),
             has("stashed") && has("Read-only"));
}

TEST_CASE("a repository stays closed to the strict sandbox and if it is the home folder") {
  if (!sandbox_works()) return;
  SubfolderRig rig;
  const bool strict = GENERATE(false, true);
  const ScopedVariable home{"HOME", strict ? rig.home.root() : rig.workspace.root()};
  rig.enter(rig.workspace / "packages/web", {.strict = strict});
  rig.run_command("git add .; touch ../../made ../../.git/made");
  CHECK_FALSE(rig.workspace.contains("made"));
  CHECK_FALSE(rig.workspace.contains(".git/made"));
}

TEST_CASE("what is on PATH works through a hidden folder and the rest of that stays hidden") {
  if (!sandbox_works()) return;
  SandboxRig rig;
  const Scratch temp;
  for (const char* name :
       {"versions/bin/one", "versions/other/two", "run/bin/three", "versions/old/four"})
    rig.home.write_script(name, "basename $0");
  rig.home.write("run/bin/token", "secret");
  rig.home.write("run/token", "secret");
  shell(rig.home.root(),
        "ln -s ../versions run/shell; mkdir bin; ln -s ../run/shell/other/two bin; "
        "ln -s $PWD/versions " +
            (temp / "shell").string());
  const ScopedVariable path{
      "PATH", fmt::format("{0}/run/shell/bin:{0}/bin:{0}/run/bin:{1}/shell/old:/usr/bin",
                          rig.home.root().string(), temp.root().string())};
  rig.confine({.hidden = {rig.home / "run"}});
  for (int round = 0; round < 2; ++round) {
    CHECK(rig.run_command("one; two; three; four; find ~/run -name token") ==
          "one\ntwo\nthree\nfour\n");
  }
}

TEST_CASE("a link that a command could have made on PATH shows nothing hidden") {
  if (!sandbox_works()) return;
  SandboxRig rig;
  rig.home.write_script(".ssh/connect", "echo secret");
  fs::create_directory(rig.workspace / "bin");
  fs::create_symlink(rig.home / ".ssh/connect", rig.workspace / "bin/connect");
  fs::create_symlink(rig.home / ".ssh", rig.workspace / "more");
  const ScopedVariable path{
      "PATH", fmt::format("{0}/bin:{0}/more:/usr/bin", rig.workspace.root().string())};
  rig.confine({});
  CHECK(rig.run_command("ls -A ~/.ssh 2>&- | wc -l") == "0\n");
}

TEST_CASE("git cannot prune a worktree that the sandbox hides") {
  if (!sandbox_works()) return;
  SandboxRig rig;
  const Scratch other;
  shell(rig.workspace.root(), new_repository +
                                  "git commit -qm a --allow-empty; git worktree add -qd " +
                                  other.root().string());
  rig.confine({.strict = true});
  rig.run_command("git worktree prune");
  CHECK(shell(other.root(), "git log --format=%s") == "a\n");
}

TEST_CASE("no number of submodules leaves the hooks of one writable") {
  if (!sandbox_works()) return;
  SandboxRig rig;
  const std::string count = GENERATE("3", "512", "600");
  shell(rig.workspace.root(), new_repository + "mkdir .git/modules; cd .git/modules; seq " + count +
                                  " | xargs -I@ echo @/hooks | xargs mkdir -p; "
                                  "for m in *; do : >$m/HEAD; : >$m/config; done");
  CHECK(rig.run_command("for m in .git/modules/*; do echo x >$m/hooks/x; echo x >$m/config; done "
                        "2>&1 | grep -c Read-only") == std::to_string(2 * std::stoi(count)) + '\n');
}

TEST_CASE("among very many worktrees, git commits in its own and prunes no other") {
  if (!sandbox_works()) return;
  SandboxRig rig;
  const Scratch main;
  const Scratch hidden;
  shell(main.root(), new_repository + "git commit -qm a --allow-empty; git worktree add -qb own " +
                         rig.workspace.root().string() + "; H=" + hidden.root().string() + R"(
    cd .git/worktrees; mkdir $(seq 600)
    for w in $(seq 600); do : >$H/$w; echo $H/$w >$w/gitdir; done)");
  rig.confine({.hidden = {hidden.root()}});
  rig.run_command("git worktree prune; git commit -qm b --allow-empty");
  CHECK(shell(main.root(), "git log --format=%s own; ls .git/worktrees/*/gitdir | wc -l") ==
        "b\na\n601\n");
}

TEST_CASE("a formatter runs in the sandbox") {
  if (!sandbox_works()) return;
  SandboxRig rig;
  rig.hooks.register_hook(auto_format_hook(
      {{"*", {"sh", "-c", "echo tidy >$0; touch ~/out; true"}}}, {.sandbox = rig.sandbox}));
  rig.call("write_file", {{"path", "a"}, {"content", ""}});
  CHECK(rig.workspace.read("a") == "tidy\n");
  CHECK_FALSE(rig.home.contains("out"));
}

TEST_CASE("acceptEdits runs a command only if it is sandboxed") {
  if (!sandbox_works()) return;
  SandboxRig rig;
  rig.guard = PermissionGuard{PermissionMode::accept_edits};
  rig.run_command("touch a");
  CHECK(rig.workspace.contains("a"));

  rig.home.write_script("bin/bwrap", "echo no namespaces >&2; exit 1");
  const ScopedVariable path{"PATH", (rig.home / "bin").string() + ":/usr/bin"};
  rig.confine({});
  CHECK_THAT(rig.run_command("touch b"), has("outside a sandbox"));
  CHECK_THAT(rig.log.text(), has("no namespaces"));
  CHECK_THROWS_WITH(rig.confine({.mode = SandboxMode::on}),
                    has("no namespaces") && has("sandbox.mode"));
}

TEST_CASE("CMake and pytest and npm work in the sandbox", "[.interop]") {
  if (!sandbox_works()) return;
  SandboxRig rig;
  rig.workspace.write("CMakeLists.txt",
                      "cmake_minimum_required(VERSION 3.22)\nproject(a C)\nadd_executable(a a.c)");
  rig.workspace.write("a.c", "int main(void) { return 0; }");
  rig.workspace.write("test_a.py", "def test_a(tmp_path): (tmp_path / 'a').write_text('a')");
  rig.workspace.write("a.test.js", "require('node:test')('a', () => {})");
  rig.workspace.write("package.json", R"({"scripts": {"test": "node --test"}})");
  rig.run_command("CC=clang-19 cmake -B build -G Ninja && cmake --build build && build/a");
  CHECK_THAT(rig.run_command("/usr/bin/python3 -m pytest -q"), has("1 passed"));
  CHECK_THAT(rig.run_command("npm test"), has("pass 1"));
  CHECK(rig.outcomes() == Strings(3, "ok"));
  CHECK_THAT(rig.run_command("npm install a --registry http://127.0.0.1:9"),
             has("sandbox.network"));
}

TEST_CASE("commands and formatters are confined unless told otherwise") {
  if (!sandbox_works()) return;
  Rig rig;
  const Scratch outside;
  const std::string escape = "touch " + (outside / "made").string();
  const bool confined = GENERATE(true, false);
  const Workspace workspace{rig.workspace.root()};
  const std::vector<Formatter> formatters{{"a", {"sh", "-c", escape + "-too"}}};
  rig.tools = confined ? standard_tools(workspace)
                       : standard_tools(workspace, {.sandbox = Sandbox::none()});
  rig.hooks.register_hook(confined ? auto_format_hook(formatters)
                                   : auto_format_hook(formatters, {.sandbox = Sandbox::none()}));
  rig.model.calls("run_command", {{"command", escape}})
      .calls("write_file", {{"path", "a"}, {"content", ""}})
      .says("Done.");
  rig.run();
  CHECK(outside.contains("made") != confined);
  CHECK(outside.contains("made-too") != confined);
}

}  // namespace tenter::test
