#include "support/change_rig.hpp"

namespace tenter::test {
namespace {

/// Its lock is free once it has gone.
const std::string waiting = "flock lock sh -c 'echo up; sleep 600'";

}  // namespace

TEST_CASE("a background server is reached by later commands, and sees later edits") {
  if (!overlay_works()) return;
  HomeRig rig{"echo one >page"};
  CHECK_THAT(rig.start("/usr/bin/python3 -m http.server 3000"), has("p1"));
  rig.await_output("p1", "Serving");
  CHECK(rig.run_command("curl -s localhost:3000/page") == "one\n");
  rig.call("write_file", {{"path", "page"}, {"content", "two\n"}});
  CHECK(rig.run_command("curl -s localhost:3000/page; echo three >page") == "two\n");
  CHECK(rig.run_command("curl -s localhost:3000/page") == "three\n");

  HomeRig other;
  CHECK_THAT(other.run_command("curl -sS localhost:3000/page"),
             has("Exit code 7") && has("background"));
  CHECK_THAT(rig.call("use_process", {{"id", "p1"}, {"stop", true}}),
             has("p1 was stopped") && has("GET /page"));
  CHECK(rig.last_call().outcome == Outcome::ok);
  CHECK_THAT(rig.run_command("curl -s localhost:3000/page"), has("Exit code 7"));
}

TEST_CASE("a background command takes input, and gives each piece of output once") {
  const Lister lister = GENERATE(Lister::overlay, Lister::scan);
  if (!can_list(lister)) return;
  ChangeRig rig{lister};
  rig.options.keeps_background_commands = true;
  rig.call("run_command", {{"command", "read a; echo got $a; exit 3"}, {"background", true}});
  CHECK(rig.call("use_process", {{"id", "p1"}}) == "p1 is running.");
  CHECK(rig.call("use_process", {{"id", "p1"}, {"input", "this\n"}, {"wait_ms", 60'000}}) ==
        "p1 has ended. Exit code 3\ngot this\n");
  CHECK(rig.last_call().exit_code == 3);
  CHECK(rig.call("use_process", {{"id", "p1"}}) == "p1 has ended. Exit code 3");
  CHECK_THAT(rig.call("use_process", {{"id", "p2"}}), has("no background command p2"));
}

TEST_CASE("input to a shell or an interpreter is judged as a command") {
  if (!overlay_works()) return;
  HomeRig rig{"touch kept"};
  rig.hooks.register_hook(risk_guard_hook());
  Strings seen;
  rig.hooks.register_hook(before_tool(
      "watch",
      [&](const BeforeToolContext& call) { seen.push_back(call.effects().commands.at(0)); },
      {.matcher = "Bash"}));
  rig.guard = PermissionGuard{PermissionMode::bypass, {}, {.deny = {"Bash(rm *)"}}};
  rig.start("bash");
  rig.start("/usr/bin/python3 -i");
  const auto type = [&](const char* id, const char* input) {
    return rig.call("use_process", {{"id", id}, {"input", input}, {"wait_ms", 0}});
  };
  CHECK_THAT(type("p1", "rm kept\n"), has("Bash(rm *) denies"));
  CHECK(seen.back() == "rm kept\n");
  CHECK_THAT(type("p2", "import os; os.system('rm kept')\n"), has("Bash(rm *) denies"));
  rig.start("/usr/bin/python3 -i 2>&1 | tee /tmp/log; touch done");
  CHECK_THAT(type("p3", "import os; os.system('rm kept')\n"), has("Bash(rm *) denies"));
  CHECK_THAT(type("p1", "r"), has("is running"));
  CHECK_THAT(type("p1", "m kept\n"), has("Bash(rm *) denies"));
  CHECK(rig.workspace.contains("kept"));
}

TEST_CASE(
    "what a background command changes is recorded and undone, and the user's edits are not") {
  const bool is_sandboxed = GENERATE(true, false);
  if (!overlay_works()) return;
  HomeRig rig{"mkdir -p d/e; echo 1 | tee a b d/e/f mine; ln -s b link",
              {.mode = is_sandboxed ? SandboxMode::on : SandboxMode::off}};
  const std::string before = rig.tree();
  rig.start(
      "echo 2 >>a; echo 2 >link; mv d moved; chmod +x moved/e/f; exec 3>log; echo up; read x; echo "
      "3 >&3");
  rig.await_output("p1", "up");
  rig.sh("echo user >mine");
  rig.call("use_process", {{"id", "p1"}, {"input", "true\n"}, {"wait_ms", 60'000}});
  Strings changed = rig.loop.run(rig.journal.audit(rig.state.session_id())).calls.at(0).changed;
  std::ranges::sort(changed);
  CHECK(changed == Strings{"a", "b", "d/e/f", "log", "moved/e/f"});
  rig.undo();
  CHECK(rig.sh("cat mine; echo 1 >mine") == "user\n");
  CHECK(rig.tree() == before);
}

TEST_CASE("guards hold against a background command") {
  if (!overlay_works()) return;
  HomeRig rig{"echo KEY=1 >.env; echo 1 | tee kept denied"};
  rig.hooks.register_hook(protect_paths_hook({{"kept"}}));
  rig.hooks.register_hook(risk_guard_hook());
  const bool allows = GENERATE(false, true);
  rig.guard = PermissionGuard{PermissionMode::bypass,
                              [&](const ApprovalRequest& request) -> Task<Approval> {
                                rig.requests.push_back(request);
                                co_return allows ? Approval::allow() : Approval::deny();
                              },
                              {.deny = {"Edit(denied)"}}};
  rig.outside.write("work.sh", "read x; echo 2 >kept; rm /proc/self/cwd/denied; rm .env");
  rig.start("sh " + (rig.outside / "work.sh").string());
  const std::string result =
      rig.call("use_process", {{"id", "p1"}, {"input", "\n"}, {"wait_ms", 60'000}});
  CHECK_THAT(result, has("kept: Read-only") && has("denied': Read-only"));
  CHECK(rig.sh("cat kept denied") == "1\n1\n");
  REQUIRE(rig.requests.size() == 1);
  CHECK_THAT(rig.requests[0].reason, has("deleted .env"));
  CHECK(rig.workspace.contains(".env") != allows);
  if (!allows) CHECK_THAT(result, has("Rolled back: deleted .env"));
}

TEST_CASE("a protected file in a build folder holds against a background command") {
  if (!overlay_works()) return;
  HomeRig rig{new_repository + "mkdir dist; echo dist >.gitignore; echo 1 >dist/a.js"};
  rig.hooks.register_hook(protect_paths_hook({{"dist/**"}, {"package.json"}}));
  rig.outside.write("work.sh",
                    "echo 2 >dist/a.js; mv dist build; mkdir -p node_modules/a; "
                    "echo 3 >node_modules/a/package.json");
  rig.start("sh " + (rig.outside / "work.sh").string());
  rig.call("use_process", {{"id", "p1"}, {"wait_ms", 60'000}});
  CHECK(rig.sh("cat dist/a.js node_modules/a/package.json") == "1\n3\n");
}

TEST_CASE("a background command's work can be undone after another session is deleted") {
  if (!overlay_works()) return;
  HomeRig rig{"echo 1 >notes; mkfifo go"};
  rig.start("read x <go; echo 2 >notes; exec sleep 600");
  rig.loop.run(rig.snapshots->forget(rig.workspace.root(), {"other"}));
  rig.sh("echo >go &");
  for (int looks = 0; looks < 2000 && rig.workspace.read("notes") != "2\n"; ++looks)
    rig.loop.run(sleep_for(std::chrono::milliseconds{10}));
  REQUIRE(rig.workspace.read("notes") == "2\n");
  rig.call("use_process", {{"id", "p1"}, {"stop", true}});
  rig.undo();
  CHECK(rig.workspace.read("notes") == "1\n");
}

TEST_CASE("what the user adds to a file that a background command wrote is not undone") {
  if (!overlay_works()) return;
  HomeRig rig{"echo 1 >notes; mkfifo go"};
  rig.start("read x <go; echo made >>notes; exec sleep 600");
  rig.sh("echo >go &");
  rig.loop.run(sleep_for(std::chrono::seconds{3}));
  REQUIRE(rig.sh("cat notes; echo mine >>notes") == "1\nmade\n");
  rig.call("use_process", {{"id", "p1"}, {"stop", true}});
  rig.undo();
  CHECK(rig.sh("cat notes") == "1\nmade\nmine\n");
}

TEST_CASE("a background command may replace its own work, and a rollback spares its open files") {
  if (!overlay_works()) return;
  HomeRig rig{new_repository + "echo 0 >last; git add .; git commit -qm a; echo KEY=1 >.env"};
  rig.hooks.register_hook(risk_guard_hook());
  rig.answer_with(Approval::deny());
  rig.outside.write("work.sh",
                    "exec 3>rows; while read x; do echo $x >last; echo $x >&3; "
                    "[ $x != three ] || rm .env; echo did $x; done");
  rig.start("sh " + (rig.outside / "work.sh").string());
  for (const std::string word : {"one", "two", "three"}) {
    CHECK(rig.requests.empty());
    const std::string said = rig.call("use_process", {{"id", "p1"}, {"input", word + '\n'}});
    if (said.find("did") == std::string::npos) rig.await_output("p1", "did");
  }
  CHECK(rig.sh("cat rows .env") == "one\ntwo\nthree\nKEY=1\n");
}

TEST_CASE("edits keep a file's inode while a background command may be watching it") {
  if (!overlay_works()) return;
  HomeRig rig{"echo 1 >page"};
  const std::string inode = rig.sh("stat -c %i page");
  rig.start("sleep 600");
  rig.call("write_file", {{"path", "page"}, {"content", "2\n"}});
  CHECK(rig.sh("stat -c %i page") == inode);
  CHECK_THAT(rig.run_command("echo 3 >page; curl -s localhost:1 || true"), has("only now"));
  CHECK(rig.sh("stat -c %i page; cat page") == inode + "3\n");
  rig.undo();
  CHECK(rig.sh("cat page") == "1\n");
}

TEST_CASE("a command that waits for a background command's file gets to see it") {
  if (!overlay_works()) return;
  HomeRig rig;
  rig.start("sleep 0.3; echo 1 >ready; sleep 600");
  CHECK(rig.run_command("until test -f ready; do sleep 0.05; done; cat ready") == "1\n");
}

TEST_CASE("background commands end with their run, or if they are kept with their session") {
  if (!overlay_works()) return;
  HomeRig rig{"touch lock"};
  SECTION("a run") {
    rig.call("run_command", {{"command", waiting}, {"background", true}});
    CHECK_THAT(rig.call("use_process", {{"id", "p1"}}), has("no background command"));
    CHECK_THAT(rig.call("run_command", {{"command", "true"}, {"background", true}}), has("p2"));
  }
  SECTION("a session that is ended") {
    rig.start(waiting);
    rig.await_output("p1", "up");
    CHECK(rig.sh("flock -n lock echo free || echo taken") == "taken\n");
    rig.loop.run(end_session(rig.state, rig.all_options()));
  }
  SECTION("a session that is dropped") {
    rig.start(waiting);
    rig.await_output("p1", "up");
    rig.state = AgentState{"Next."};
    rig.model = ScriptedModel{};
    rig.run_command("flock -w 20 lock true");
  }
  CHECK(rig.sh("flock -w 20 lock echo free") == "free\n");
}

}  // namespace tenter::test
