#include "support/change_rig.hpp"

namespace tenter::test {
namespace {

std::vector<json::object> audit_of(const Cli& cli, Strings flags = {}) {
  flags.insert(flags.begin(), {"audit", "--json"});
  return json_lines(cli.tenter(flags).out);
}

}  // namespace

TEST_CASE("git never half applies over a settings file") {
  if (!overlay_works()) return;
  const Cli cli;
  shell(cli.workspace.root(),
        new_repository + R"(mkdir .claude .tenter; echo {} >.claude/settings.json; echo 1 >a
    git add .; git commit -qm one; git branch topic; echo '{ }' >.claude/settings.json; touch theirs; git add .; git commit -qm two
    git switch -q topic; touch ours; git add .; git commit -qm three; echo {} >.tenter/settings.json)");
  const auto state = [&] {
    return shell(cli.workspace.root(), "git status -sb; git log --all --format=%s; ls");
  };
  const std::string before = state();
  cli.run_script(
      script_of({command_call("git rebase main"), command_call("echo 2 >a; git stash -u")}),
      bypass);
  CHECK(texts_at(audit_of(cli), "outcome") == Strings{"denied", "denied"});
  CHECK(state() == before);

  ProgramOptions terminal = cli.options;
  terminal.terminal = true;
  Program run{cli.scripted(script_of({command_call("git rebase main")}), bypass), terminal};
  run.expect("+{ }");
  run.expect("Allow?");
  run.type("y\n");
  CHECK(run.finish().code == 0);
  CHECK(shell(cli.workspace.root(), "git log --format=%s; git status -s") ==
        "three\ntwo\none\n?? .tenter/\n");
}

TEST_CASE("the audit finds any file of a large change") {
  const Cli cli;
  cli.run_script(script_of({command_call("touch $(seq -f f%g 1500)")}), bypass);
  CHECK(audit_of(cli, {"--path", "f999"}).at(0).at("changed").as_array().size() == 1500);
}

TEST_CASE("undo takes the latest session or the start of an id") {
  const Cli cli;
  cli.run_script(script_of({write_call("a")}), bypass);
  CHECK_THAT(cli.tenter({"undo"}).out, has("removed     a"));
  CHECK(cli.tenter({"diff"}).out.empty());
  CHECK_THAT(cli.tenter({"undo", cli.latest().substr(0, 6), "--redo"}).out, has("restored    a"));
}

TEST_CASE("a session follows its workspace to a new name") {
  const bool leaves_symlink = GENERATE(false, true);
  const Cli cli;
  cli.run_script(script_of({write_call("a")}), bypass);
  const std::string id = cli.latest();
  const fs::path moved = cli.shared / "moved";
  fs::rename(cli.workspace.root(), moved);
  if (leaves_symlink) fs::create_symlink(moved, cli.workspace.root());
  const auto tenter = [&](Strings arguments) {
    arguments.insert(arguments.begin(), TENTER_PROGRAM);
    return Program{arguments, cli.options}.finish();
  };
  cli.home.write("script.json", R"([{"text": "-"}, {"text": "-"}, {"calls": [{)" + write_call("b") +
                                    R"(}]}, {"text": "Done."}])");
  Strings resume{"run",     "More.",   "--resume",
                 id,        "--model", "script:" + (cli.home / "script.json").string(),
                 bypass[0], bypass[1]};
  if (!leaves_symlink) {
    CHECK_THAT(tenter(resume).err, has("--workspace"));
    resume.insert(resume.end(), {"--workspace", moved});
  }
  CHECK(tenter(resume).code == 0);
  CHECK(shell(moved, "ls") == "a\nb\n");
  CHECK(tenter({"undo", id}).code == 0);
  CHECK(fs::is_empty(moved));
  CHECK(tenter({"audit", id, "--verify"}).code == 0);
}

TEST_CASE("a workspace that has gone is reported as that") {
  const Cli cli;
  cli.home.write(
      ".config/tenter/settings.json",
      R"({"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "rmdir $PWD"}]}]}})");
  cli.run_script(script_of({command_call("ls")}), bypass);
  CHECK_THAT(text_at(audit_of(cli, {"--full"}).at(0), "result"), has("cannot open the workspace"));
}

TEST_CASE("a pipe in the place of .gitignore holds up no call") {
  const Cli cli;
  cli.home.write(".config/tenter/settings.json", GENERATE("{}", R"({"sandbox": {"mode": "off"}})"));
  cli.run_script(
      script_of({command_call("mkfifo .gitignore"), write_call("a"), command_call("rm a")}),
      bypass);
  CHECK(texts_at(audit_of(cli), "outcome") == Strings(3, "ok"));
}

TEST_CASE("a small state disk is never filled, and a full one can be freed") {
  if (!sandbox_works()) return;
  const Cli cli;
  const std::string mode = GENERATE("off", "auto");
  cli.home.write(".config/tenter/settings.json", R"({"sandbox": {"mode": ")" + mode + "\"}}");
  shell(cli.workspace.root(), "head -c 16M /dev/urandom >large; head -c 2M /dev/urandom >small");
  const Strings run =
      cli.scripted(script_of({command_call("true"), command_call("rm small")}), bypass);
  create_directories(cli.state());
  Strings command{"bwrap",   "--dev-bind", "/",    "/",   "--size", "8388608",
                  "--tmpfs", cli.state(),  "bash", "-ec", R"(
    cd "$0"; "$@" >/dev/null; id=$("$1" sessions | awk 'NR == 2 { print $1 }')
    [ $(df --output=avail . | tail -1) -gt 2000 ]
    cat /dev/zero >filler 2>/dev/null || "$1" sessions --delete $id)",      cli.state()};
  command.insert(command.end(), run.begin(), run.end());
  const Finished finished = Program{command, cli.options}.finish();
  INFO(finished.err);
  CHECK_THAT(finished.out, has("deleted "));
  CHECK_FALSE(cli.workspace.contains("small"));
}

}  // namespace tenter::test
