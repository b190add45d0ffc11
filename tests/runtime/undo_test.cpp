#include <fmt/ranges.h>

#include "support/change_rig.hpp"

namespace tenter::test {
namespace {

struct UndoRig : ChangeRig {
  explicit UndoRig(const std::string& setup = "true", Lister lister = Lister::scan)
      : ChangeRig{lister, setup} {}

  void start() {
    state = AgentState{"Go.", {.journal = journal, .workspace = Workspace{workspace.root()}}};
  }

  /// Runs each command as a step.
  void steps(const Strings& commands) {
    for (const std::string& command : commands) model.calls("run_command", {{"command", command}});
    finish();
  }
  void finish() {
    model.says("Done.");
    REQUIRE(run().status == RunStatus::completed);
    INFO(fmt::to_string(fmt::join(results(), "\n")));
    REQUIRE(outcomes() == Strings(outcomes().size(), "ok"));
  }

  SessionDiff diff(std::optional<int> step = {}) {
    return loop.run(snapshots->diff(journal, state.session_id(), step));
  }
};

Lister each_lister() {
  return GENERATE(Lister::scan, Lister::overlay);
}

Strings paths_left_alone(const UndoReport& report) {
  Strings paths;
  for (const auto& file : report.left_alone) paths.push_back(file.path);
  return paths;
}

}  // namespace

TEST_CASE("undo brings back ignored files, nested repositories, large files and empty folders") {
  UndoRig rig{R"(printf '.env\n*.o\n' >.gitignore; echo KEY=1 >.env; echo 1 >a.o; mkdir empty
                 truncate -s 65M large; git init -q nested; echo 1 >nested/f; git -C nested add f)",
              each_lister()};
  const std::string before = rig.tree();
  rig.steps({"echo new >.gitignore; sed -i s/1/2/ .env; echo new >new; echo x >>large",
             "rm -rf a.o nested empty large; mkdir made; truncate -s 65M larger"});
  const std::string after = rig.tree();
  const UndoReport report = rig.undo();
  CHECK(report.restored ==
        Strings{".env", ".gitignore", "a.o", "empty/", "large", "nested/.git/", "nested/f"});
  CHECK(report.removed == Strings{"larger", "made/", "new"});
  CHECK(rig.tree() == before);
  CHECK(rig.sh("git -C nested status --short") == "A  f\n");
  rig.undo({.redo = true});
  CHECK(rig.tree() == after);
}

TEST_CASE("undo takes back commits, the index and a switch of branches") {
  UndoRig rig{new_repository + R"(echo 1 >f; git add f; git commit -qm one; git switch -qc feat
                echo 1 >g; git add g; git commit -qm feat; git switch -q main; echo 2 >staged; git add staged)",
              each_lister()};
  const auto state = [&] {
    return rig.sh(
               "git status --short --branch; git log --all --format='%s%d'; git fsck 2>/dev/null "
               ">&2") +
           rig.tree();
  };
  const std::string before = state();
  rig.steps(
      {"git commit -qm two", "git switch -q feat; git gc -q", "echo 3 >g; git commit -qam three"});
  const std::string after = state();
  CHECK(rig.undo().left_alone.empty());
  CHECK(state() == before);
  CHECK(rig.diff().patch.empty());
  rig.undo({.redo = true});
  CHECK(state() == after);

  rig.sh("git commit -qm mine --allow-empty");
  const std::string with_users_commit = state();
  CHECK_THAT(paths_left_alone(rig.undo()), Catch::Matchers::VectorContains(".git/"s));
  CHECK(state() == with_users_commit);
}

TEST_CASE("each redo takes back one more undo") {
  UndoRig rig;
  rig.steps({"echo 1 >a", "echo 2 >a"});
  rig.undo({.to_step = 2});
  CHECK_THAT(rig.diff().patch, has("+1") && !has("+2"));
  rig.undo();
  rig.undo({.redo = true});
  CHECK(rig.workspace.read("a") == "1\n");
  rig.undo({.redo = true});
  CHECK(rig.workspace.read("a") == "2\n");
  CHECK_THROWS_WITH(rig.undo({.redo = true}), has("no undo to take back"));
}

TEST_CASE("past the size limit, dependency folders go first and undo says so") {
  if (!overlay_works()) return;
  UndoRig rig{"mkdir node_modules; seq 20000 >old; seq 30000 | tee node_modules/{a,b} >/dev/null",
              Lister::overlay};
  rig.snapshots.emplace(rig.folder.root(), SnapshotOptions{.max_bytes = 300'000});
  rig.steps({"rm old", "rm -r node_modules"});
  const UndoReport report = rig.undo();
  CHECK(report.restored == Strings{"old"});
  REQUIRE(paths_left_alone(report) == Strings{"node_modules/"});
  CHECK_THAT(report.left_alone[0].reason, has("size limit"));
  CHECK_FALSE(rig.workspace.contains("node_modules"));
}

TEST_CASE("undo brings back a dependency folder with its times") {
  if (!overlay_works()) return;
  UndoRig rig{
      "mkdir -p node_modules/a; echo 1 >node_modules/a/x; touch -d 2020-01-01 node_modules/a/x",
      Lister::overlay};
  const std::string before = rig.tree();
  rig.steps({"rm -r node_modules; mkdir -p node_modules/b; echo 2 >node_modules/b/y"});
  CHECK(rig.undo().restored == Strings{"node_modules/"});
  CHECK(rig.tree() == before);
  CHECK(rig.sh("date -r node_modules/a/x +%Y") == "2020\n");
}

TEST_CASE("undo gets into folders that a call made read-only") {
  UndoRig rig{"mkdir old; echo 1 >old/a", each_lister()};
  const std::string before = rig.tree();
  rig.steps({"echo 2 >old/a; mkdir new; echo 3 >new/b; chmod 500 old new"});
  CHECK(rig.undo().failed.empty());
  CHECK(rig.tree() == before);
}

TEST_CASE("a lost object fails its own file and no other") {
  UndoRig rig{"echo lost >a; echo kept >b"};
  rig.steps({"rm a; ln -s b a; echo new >b"});
  shell(rig.folder.root(), "rm snapshots/*/files/$(echo lost | git hash-object --stdin)");
  const UndoReport report = rig.undo();
  REQUIRE(report.failed.size() == 1);
  CHECK(report.failed[0].path == "a");
  CHECK(is_symlink(rig.workspace / "a"));
  CHECK(rig.workspace.read("b") == "kept\n");
}

TEST_CASE("undo restores exact bytes and modes and symlinks and redo takes it back") {
  UndoRig rig{R"(
    printf '* text=auto eol=lf ident\n*.u16 working-tree-encoding=UTF-16\n' >.gitattributes
    printf 'a\r\n$Id: 1 $\r\n' >crlf; printf '\0\377' >odd.u16; echo x >$'new\nline "\xe9'; echo x >./-n
    mkdir -m 700 private; echo key >private/key; chmod 400 private/key
    echo x >run.sh; chmod 750 run.sh; echo x >mode; ln -s crlf link; ln -s /nowhere dangling
    echo x >becomes-folder; mkdir becomes-file moved; echo x >becomes-file/x; echo x >moved/x; : >empty)",
              each_lister()};
  const std::string before = rig.tree();
  rig.steps(
      {R"(rm -rf crlf odd.u16 new* ./-n private dangling empty; echo y >run.sh; chmod 644 run.sh; chmod 600 mode)",
       R"(ln -sf mode link; rm becomes-folder; mkdir -p becomes-folder/a; echo x >becomes-folder/a/b)",
       R"(rm -r becomes-file; echo x >becomes-file; mv moved elsewhere; mkdir -p a/b; echo x >a/b/汉)"});
  const std::string after = rig.tree();
  CHECK_THAT(rig.diff().patch, has("+++ b/a/b/汉") && has("deleted file mode 120000"));
  CHECK(std::ranges::count(rig.diff(1).notes, "mode changed its mode from 0644 to 0600") == 1);

  CHECK(paths_left_alone(rig.undo()).empty());
  CHECK(rig.tree() == before);
  CHECK(rig.undo().restored.empty());
  rig.undo({.redo = true});
  CHECK(rig.tree() == after);
}

TEST_CASE("going to any step gives the tree as it was then") {
  std::minstd_rand random{GENERATE(1U, 2U, 3U)};
  UndoRig rig{"mkdir a b; echo 1 >a/a; echo 2 >b/b", each_lister()};
  const auto path = [&] {
    return Strings{"a", "b", "a/a", "a/b", "b/b", "c/a/a", "c"}[random() % 7];
  };
  std::vector<std::string> trees;
  rig.emitter.subscribe([&](const Event& event) {
    if (event.type == EventType::tool_started) trees.push_back(rig.tree());
  });
  Strings commands;
  for (int i = 0; i < 10; ++i) {
    const std::string p = path();
    const Strings moves{fmt::format("mkdir -p $(dirname {0}); echo {1} >{0}", p, i), "rm -rf " + p,
                        "chmod -f 710 " + p, fmt::format("ln -sfT {} {}", i, p),
                        fmt::format("mv -T {} {}", p, path())};
    commands.push_back(moves[random() % 5] + "; true");
  }
  rig.steps(commands);
  CAPTURE(commands);
  for (int jump = 0; jump < 8; ++jump) {
    const auto step = 1 + random() % 10;
    rig.undo({.to_step = static_cast<int>(step)});
    REQUIRE(rig.tree() == trees[step - 1]);
  }
}

TEST_CASE("a step after an undo does not take the place of that undo's record") {
  UndoRig rig;
  rig.steps({"echo 1 >a", "echo 2 >a"});
  rig.undo({.to_step = 2});
  rig.state.add_prompt("Go on.");
  rig.steps({"echo 3 >b"});
  const UndoReport report = rig.undo();
  CHECK(report.removed == Strings{"a", "b"});
  CHECK(report.left_alone.empty());
}

TEST_CASE("undo leaves alone what someone else changed") {
  UndoRig rig{"echo 0 | tee after between ours theirs", each_lister()};
  rig.emitter.subscribe([&](const Event& event) {
    if (event.type == EventType::message && event.step == 2)
      shell(rig.workspace.root(), "echo user | tee -a between theirs");
  });
  rig.steps({"echo 1 | tee -a after between ours created", "echo 2 >>between"});
  shell(rig.workspace.root(), "echo user | tee -a after created");

  const UndoReport report = rig.undo();
  CHECK(report.restored == Strings{"ours"});
  CHECK(paths_left_alone(report) == Strings{"after", "between", "created"});
  CHECK(rig.workspace.read("between") == "0\n1\nuser\n2\n");
  CHECK_THAT(rig.diff().patch, !has("theirs"));

  rig.undo({.force = true});
  CHECK(rig.workspace.read("after") == "0\n");
  CHECK(rig.workspace.read("theirs") == "0\nuser\n");
  rig.undo({.redo = true});
  CHECK(rig.workspace.read("created") == "1\nuser\n");
}

TEST_CASE("a repository that the call left alone is never touched") {
  UndoRig rig{
      R"(git init -q; git config user.name a; git config user.email a@a.invalid; git config core.autocrlf true
                 echo 1 >f; git add f; git commit -qm one; echo 2 >f; git stash -q; echo 3 >f; git add f; echo 4 >f
                 git init -q nested; echo x >nested/x)"};
  const auto git_state = [&] {
    return shell(rig.workspace / ".git", R"(find . -printf '%p %T@ %s\n' | sort)");
  };
  const std::string before = git_state();
  rig.steps({"echo 5 >f"});
  CHECK_THAT(rig.diff().patch, has("-4\n+5\n"));
  rig.undo();
  CHECK(rig.workspace.read("f") == "4\n");
  CHECK(git_state() == before);
}

TEST_CASE("a workspace inside a repository obeys the rules above it unless they hide it all") {
  Rig outer;
  const std::string rule = GENERATE("build/", "sub/");
  shell(outer.workspace.root(),
        "git init -q; mkdir sub; echo 1 >sub/f; echo " + rule + " >.gitignore");
  const Scratch folder;
  const Workspace sub{outer.workspace / "sub"};
  outer.tools = standard_tools(sub, {.sandbox = Sandbox::none()});
  outer.state = AgentState{"Go.", {.workspace = sub}};
  outer.snapshots.emplace(folder.root());
  outer.model.calls("run_command", {{"command", "echo 2 >f; mkdir build; echo x >build/x"}})
      .says("Done.");
  outer.run();
  outer.loop.run(outer.snapshots->undo(outer.state));
  CHECK(outer.workspace.read("sub/f") == "1\n");
  CHECK(outer.workspace.contains("sub/build") == (rule == "build/"));
}

TEST_CASE("undo writes through no symlink that someone planted") {
  UndoRig rig{"mkdir d; echo x | tee d/f d/g"};
  const Scratch outside;
  rig.steps({"rm d/f"});
  shell(rig.workspace.root(), "rm -r d; ln -s " + outside.root().string() + " d");
  CHECK(paths_left_alone(rig.undo()) == Strings{"d/f"});
  CHECK(fs::is_empty(outside.root()));
}

TEST_CASE("what a formatter or a cancelled command changed is undone too") {
  UndoRig rig{"echo 1 >other"};
  const std::string before = rig.tree();
  rig.hooks.register_hook(
      auto_format_hook({{"a", {"sh", "-c", "echo formatted | tee other \"$0\""}}}));
  rig.model.calls("write_file", {{"path", "a"}, {"content", "raw"}})
      .calls("run_command", {{"command", "echo >started; sleep 600"}});
  rig.loop.cancel_when_written(rig.workspace / "started");
  CHECK(rig.run().status == RunStatus::cancelled);
  CHECK_THAT(rig.diff(1).patch, has("-1\n+formatted") && !has("raw"));
  rig.undo();
  CHECK(rig.tree() == before);
}

TEST_CASE("what a sandboxed formatter or a later hook does to a call's files is undone too") {
  if (!overlay_works()) return;
  UndoRig rig{"echo 1 >other", Lister::overlay};
  const std::string before = rig.tree();
  rig.hooks.register_hook(
      auto_format_hook({{"a", {"sh", "-c", "echo formatted | tee other \"$0\""}}}));
  rig.hooks.register_hook(
      after_tool("sign", [&](const AfterToolContext&) { rig.sh("echo signed >>a"); }));
  rig.model.calls("write_file", {{"path", "a"}, {"content", "raw"}});
  rig.finish();
  CHECK_THAT(rig.diff().patch, has("-1\n+formatted") && has("+formatted\n+signed"));
  rig.undo();
  CHECK(rig.tree() == before);
}

TEST_CASE("a failed snapshot warns and marks its step and the call still runs") {
  UndoRig rig;
  rig.folder.write("snapshots", "a file in the way");
  rig.emitter.subscribe([&](const Event& event) {
    if (event.type == EventType::message && event.step == 2) fs::remove(rig.folder / "snapshots");
  });
  rig.steps({"touch one", "touch two"});
  CHECK_THAT(rig.log.text(), has("step 1 cannot be undone"));
  const UndoReport report = rig.undo();
  CHECK(report.not_undoable == std::vector{1});
  CHECK(report.removed == Strings{"two"});
}

TEST_CASE("the store appears at the first write and never holds the state itself") {
  UndoRig rig;
  rig.snapshots.emplace(rig.workspace / "state");
  rig.model.calls("list_files");
  rig.finish();
  CHECK_FALSE(rig.workspace.contains("state"));
  rig.state.add_prompt("Write.");
  rig.steps({"touch a state/b"});
  CHECK(rig.undo().removed == Strings{"a"});
}

TEST_CASE("sessions of one process take turns and each undoes only its own") {
  UndoRig rig;
  rig.model.calls("run_command", {{"command", "echo + >>log; touch $TENTER_STEP"}})
      .and_calls("run_command", {{"command", "echo - >>log"}});
  rig.model.says("Done.");
  std::vector<AgentState> others;
  others.reserve(5);
  for (int i = 0; i < 5; ++i) {
    others.emplace_back("Go.", SessionOptions{.workspace = Workspace{rig.workspace.root()}});
    asio::co_spawn(rig.loop.io(),
                   run_agent(others.back(), rig.model, rig.tools, {.snapshots = &*rig.snapshots}),
                   [](const std::exception_ptr&, const RunResult&) {});
  }
  rig.loop.io().run();
  CHECK(rig.workspace.read("log") == repeat("+\n-\n", 5));
  const UndoReport report = rig.loop.run(rig.snapshots->undo(others[2]));
  CHECK(report.removed == Strings{others[2].session_id() + ".1"});
}

TEST_CASE("forgetting a session frees its objects and keeps another's") {
  UndoRig rig{"echo 0 >f"};
  rig.steps({"echo $TENTER_STEP >f; echo $TENTER_STEP.only >$TENTER_STEP"});
  const AgentState first = std::move(rig.state);
  rig.start();
  rig.run();
  const auto objects = [&] {
    return std::stoi(shell(rig.folder.root(), "find . -path '*/files/*' -type f | wc -l"));
  };
  CHECK(objects() == 5);

  rig.loop.run(rig.snapshots->forget(rig.workspace.root(), {first.session_id()}));
  CHECK(objects() == 3);
  rig.undo();
  CHECK(rig.workspace.read("f") == first.session_id() + ".1\n");
}

}  // namespace tenter::test
