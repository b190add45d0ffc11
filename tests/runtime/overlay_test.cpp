#include "support/change_rig.hpp"

namespace tenter::test {
namespace {

const std::string repository =
    new_repository +
    "mkdir -p src/deep; seq 9 | tee a src/b src/deep/c >/dev/null; git add .; git commit -qm one; ";

/// Does its work once the command has started, and lets the command end after that.
void meanwhile(ChangeRig& rig, const Scratch& shared, const std::string& command,
               const std::string& work) {
  Program other{
      {"bash", "-ec",
       fmt::format(
           "cd {0}; until [ -e {1}/ready ]; do sleep 0.01; done; sleep 0.02; {2}; touch {1}/go",
           rig.workspace.root().string(), shared.root().string(), work)}};
  rig.run_command(fmt::format("{0}; touch {1}/ready; until [ -e {1}/go ]; do sleep 0.01; done",
                              command, shared.root().string()));
  REQUIRE(other.finish().code == 0);
}

}  // namespace

TEST_CASE("commands leave on an overlay what they leave without one") {
  if (!overlay_works()) return;
  const Strings commands = GENERATE(
      Strings{"git mv src lib", "git commit -qm two",
              "git mv lib/deep lib/deeper; git commit -qm three"},
      Strings{"python3 -c \"import os; os.rename('src', 'lib'); os.rename('lib/deep', 'deep')\""},
      Strings{"node -e \"fs.renameSync('src/deep/', 'deep'); fs.renameSync('src', 'deep/src')\""},
      Strings{"git switch -qc topic; echo 0 >>a; git commit -qam two; git switch -q main",
              "echo 0 >>src/b; git commit -qam three", "git rebase -q main topic",
              "git gc -q --prune=now"},
      Strings{"echo 0 >>a; touch new", "git stash -qu", "git stash pop -q"},
      Strings{"git switch -qc topic; echo 1 >a; git commit -qam two; git switch -q main; echo 2 "
              ">a; git commit -qam three",
              "git merge -q topic || true", "git merge --abort"},
      Strings{"echo 0 >>a; git commit -qam two", "git diff HEAD HEAD~ | git apply --index"},
      Strings{"git clone -q . copy"},
      Strings{"git worktree add -q tree", "cd tree; echo 0 >>a; git commit -qam two",
              "git worktree remove tree"},
      Strings{"ln a hard; mkdir n; ln a n/hard", "echo 0 >>a",
              "sed -i s/1/x/ hard; stat -c %h a hard >links"},
      Strings{"echo 1 >x; ln x y; mkfifo pipe; chmod 400 a; chmod 500 src",
              "stat -c %h y >links; chmod 700 src"},
      Strings{"printf 'out: a\\n\\tcat a >>out\\n' >Makefile; make -s", "make -s",
              "sleep 0.02; touch a", "make -s"},
      Strings{"printf 'rule r\\n command = cat a >>out\\nbuild out: r a\\n' >build.ninja; ninja",
              "ninja; rm .ninja_*"});
  CAPTURE(commands);
  const std::string state =
      "git status --short --branch; git log --all --format='%s%d' | sort; git fsck --no-dangling";
  ChangeRig rig{Lister::overlay, repository};
  const ChangeRig plain{Lister::scan, repository};
  for (const std::string& command : commands) {
    INFO(rig.run_command(command));
    CHECK(rig.outcomes().back() == "ok");
    plain.sh(command);
  }
  CHECK(rig.tree() == plain.tree());
  CHECK(rig.sh(state) == plain.sh(state));
}

TEST_CASE("the real files are untouched while a command runs, and the user's edits stay") {
  if (!overlay_works()) return;
  const Scratch shared;
  ChangeRig rig{Lister::overlay, "echo 1 | tee both ours gone", {.writable = {shared.root()}}};
  meanwhile(rig, shared, "echo 2 | tee both ours; rm gone",
            "[ $(cat ours gone | uniq) = 1 ]; echo user | tee both theirs");
  CHECK(rig.sh("cat *") == "user\n2\nuser\n");
  CHECK(rig.last_call().changed == Strings{"gone", "ours"});
  CHECK(rig.last_call().rejected == Strings{"both"});
}

TEST_CASE("an editor's git status during a command is no conflict, and its git add is one") {
  if (!overlay_works()) return;
  const auto [command, work, status] = GENERATE(table<std::string, std::string, std::string>({
      {"echo 0 >>a; git commit -qam two", "touch src/b; git status", ""},
      {"touch a; git status", "echo 0 >>src/b; git add src/b", "M  src/b\n"},
      {"echo 0 >>a; git add a", "echo 0 >>src/b; git add src/b", "M  src/b\n"},
  }));
  const Scratch shared;
  ChangeRig rig{Lister::overlay, repository, {.writable = {shared.root()}}};
  meanwhile(rig, shared, command, work);
  CHECK(rig.sh("git status --short") == status);
  CHECK(rig.last_call().rejected.empty() == !command.ends_with("git add a"));
}

TEST_CASE("a cancelled command keeps its progress") {
  if (!overlay_works()) return;
  const Scratch shared;
  ChangeRig rig{Lister::overlay, "true", {.writable = {shared.root()}}};
  rig.loop.cancel_when_written(shared / "ready");
  rig.run_command("echo 1 >built; echo >" + (shared / "ready").string() + "; sleep 600");
  CHECK(rig.outcomes() == Strings{"cancelled"});
  CHECK(rig.workspace.read("built") == "1\n");
}

TEST_CASE("a database and a log that a process has open are not replaced under it") {
  if (!overlay_works()) return;
  const bool has_network = GENERATE(false, true);
  ChangeRig rig{Lister::overlay, "echo 1 >log", {.network = has_network}};
  Program server{{"python3", "-c", R"(
import os, sqlite3, sys, time
os.chdir(sys.argv[1])
db, log = sqlite3.connect('app.db', isolation_level=None), open('log')
db.executescript('pragma journal_mode=wal; create table t (x); insert into t values (1)')
print('ready', flush=True)
while not os.path.exists('done'): time.sleep(0.01)
db.execute('insert into t values (3)')
print(db.execute('select sum(x) from t').fetchone()[0], log.read().split()))",
                  rig.workspace.root()}};
  REQUIRE_THAT(server.first_line(), has("ready"));
  rig.run_command("echo 2 >>log");
  const std::string insert =
      R"(python3 -c "import sqlite3; sqlite3.connect('app.db').executescript('insert into t values (20)') ")";
  // Tenter repeats a command by itself only if that can do no harm.
  if (has_network) CHECK_THAT(rig.run_command(insert), has("Run the same command again"));
  rig.run_command(insert);
  rig.workspace.write("done", "");
  CHECK(server.finish().out == "ready\n24 ['1', '2']\n");
}

TEST_CASE("a command is not repeated once it has used up something in /tmp") {
  if (!overlay_works()) return;
  ChangeRig rig{Lister::overlay, "echo 1 >a; ln a b"};
  rig.run_command("echo 2 >>a; echo once >>/tmp/keep");
  CHECK(rig.sh("cat b") == "1\n2\n");
  CHECK_THAT(rig.run_command("mv /tmp/keep kept; echo 3 >>a"), has("other hard links to a"));
  CHECK(rig.sh("cat kept") == "once\n");
}

TEST_CASE("an edit in a build folder is not overwritten") {
  if (!overlay_works()) return;
  ChangeRig rig{Lister::overlay, "mkdir node_modules; echo 1 >node_modules/a"};
  rig.hooks.register_hook(
      before_apply("ask", [](const ApplyContext&) { return Verdict::ask("Look."); }));
  rig.guard =
      PermissionGuard{PermissionMode::bypass, [&](const ApprovalRequest&) -> Task<Approval> {
                        rig.sh("echo user >node_modules/a");
                        co_return Approval::allow();
                      }};
  CHECK_THAT(rig.run_command("echo the agent >node_modules/a"),
             has("Someone else changed it meanwhile"));
  CHECK(rig.sh("cat node_modules/a") == "user\n");
}

TEST_CASE("undo leaves a new repository in which the user has made a branch") {
  ChangeRig rig{Lister::scan};
  rig.run_command("mkdir n; cd n; " + new_repository + "git commit -qm one --allow-empty");
  rig.sh("git -C n branch mine");
  CHECK_FALSE(rig.undo().left_alone.empty());
  CHECK(rig.sh("git -C n log --format=%s mine") == "one\n");
}

TEST_CASE("a commit in a subfolder or a linked worktree is judged and undone with its files") {
  if (!overlay_works()) return;
  const std::string place = GENERATE("main/src", "linked");
  ChangeRig rig{Lister::scan,
                "mkdir main; cd main; " + repository + "git worktree add -q ../linked"};
  const Workspace inner{rig.workspace / place};
  rig.tools = standard_tools(inner);
  rig.state = AgentState{"Go.", {.journal = rig.journal, .workspace = inner}};
  rig.hooks.register_hook(protect_paths_hook({{"locked"}}));
  const auto log = [&] { return shell(inner.root(), "git status --short; git log --format=%s"); };
  rig.run_command("touch $(echo locked); git add .; git commit -qm locked");
  CHECK(log() == "one\n");
  rig.run_command("touch new; git add .; git commit -qm two");
  CHECK(log() == "two\none\n");
  rig.undo();
  CHECK(log() == "one\n");
}

TEST_CASE("with a bubblewrap that has no overlay, a scan judges the command") {
  if (!sandbox_works()) return;
  const Scratch bin;
  bin.write_script("bwrap", fmt::format(R"(case "$*" in *--overlay*) exit 1;; esac; exec {} "$@")",
                                        find_program("bwrap").value().string()));
  const ScopedVariable path{"PATH", bin.root().string() + ':' + environment_variable("PATH")};
  ChangeRig rig{Lister::overlay, "echo .env >.gitignore; echo KEY=1 >.env"};
  rig.hooks.register_hook(risk_guard_hook());
  CHECK_THAT(rig.run_script("rm .env; grep -c \" $PWD overlay\" /proc/mounts"),
             has("deleted .env") && has("\n0\n"));
  CHECK(rig.workspace.read(".env") == "KEY=1\n");
}

}  // namespace tenter::test
