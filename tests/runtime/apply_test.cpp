#include "support/change_rig.hpp"

namespace tenter::test {
namespace {

Hook answering(const Verdict& verdict, HookOptions options = {}) {
  return before_apply(
      "judge", [verdict](const ApplyContext&) { return verdict; }, std::move(options));
}

/// Keeps a line for each change that it sees.
Hook listing_into(Strings& lines) {
  return before_apply("list", [&lines](const ApplyContext& call) {
    for (const Change& change : call.changes()) {
      lines.push_back(fmt::format("{} {} [{}{}] [{}{}]{}", to_string(change.kind()), change.path(),
                                  change.before().read(), change.before().target,
                                  change.after().read(), change.after().target,
                                  change.ignored() ? " ignored" : ""));
    }
  });
}

}  // namespace

TEST_CASE("hooks get the same list of changes from an overlay and from a scan") {
  const Lister lister = GENERATE(Lister::scan, Lister::overlay);
  if (!can_list(lister)) return;
  ChangeRig rig{lister,
                "echo '*.log' >.gitignore; mkdir d; printf 1 | tee a b same d/kept d/gone x.log"};
  Strings seen;
  rig.hooks.register_hook(listing_into(seen));
  rig.run_command(
      "printf 2 >a; rm b x.log; printf 1 >same; rm -r d; mkdir d n; printf 1 >d/kept; printf 3 "
      ">n/c; ln -s a l");
  CHECK(seen == Strings{"modified a [1] [2]", "deleted b [1] []", "deleted d/gone [1] []",
                        "added l [] [a]", "added n/c [] [3]", "deleted x.log [1] [] ignored"});
  CHECK(rig.last_call().changed == Strings{"a", "b", "d/gone", "l", "n/c", "x.log"});

  seen.clear();
  rig.run_command("cat a; touch a");
  rig.call("patch_file", {{"path", "a"}, {"old_string", "2"}, {"new_string", "4"}});
  rig.call("write_file", {{"path", "deep/new.log"}, {"content", "5"}});
  CHECK(seen == Strings{"modified a [2] [4]", "added deep/new.log [] [5] ignored"});
}

TEST_CASE("a name that ends in two dots is changed, listed and undone like any other") {
  const Lister lister = GENERATE(Lister::scan, Lister::overlay);
  if (!can_list(lister)) return;
  ChangeRig rig{lister, "mkdir d..; printf 1 | tee gone.. d../a"};
  const std::string before = rig.tree();
  rig.run_command("printf 2 | tee wait... d../a; rm gone..");
  CHECK(rig.sh("ls; cat wait... d../a") == "d..\nwait...\n22");
  CHECK(rig.last_call().changed == Strings{"d../a", "gone..", "wait..."});
  rig.undo();
  CHECK(rig.tree() == before);
}

TEST_CASE("a hook can reject all of a call's changes") {
  const Lister lister = GENERATE(Lister::scan, Lister::overlay);
  if (!can_list(lister)) return;
  ChangeRig rig{lister, "mkdir d; echo 1 | tee a d/b"};
  const std::string before = rig.tree();
  rig.hooks.register_hook(answering(Verdict::skip("Not today.")));
  CHECK_THAT(rig.run_command("echo 2 >a; rm -r d; mkdir -p n/m; echo 3 >n/m/c; echo output"),
             has("modified a, deleted d/b, added n/m/c. Not today.") && has("output"));
  CHECK(rig.last_call().outcome == Outcome::skipped);
  CHECK(rig.last_call().decided_by == "judge");
  CHECK(rig.last_call().rejected == Strings{"a", "d/b", "n/m/c"});
  CHECK_THAT(rig.call("write_file", {{"path", "new/e"}, {"content", ""}}), !has("Created"));
  CHECK(rig.tree() == before);
}

TEST_CASE("a hook can reject some paths, and later hooks see the rest") {
  const Lister lister = GENERATE(Lister::scan, Lister::overlay);
  if (!can_list(lister)) return;
  ChangeRig rig{lister, "mkdir d; printf 1 | tee a d/b d/c; printf mine >moved"};
  Strings seen;
  rig.hooks.register_hook(answering(Verdict::reject({"./d/b", "n/"}, "Keep it.")));
  rig.hooks.register_hook(listing_into(seen));
  CHECK_THAT(rig.run_command("printf 2 >a; rm -r d; mkdir n; mv moved n"),
             has("deleted d/b, added n/moved. Keep it.") && has("deleted moved. It was moved"));
  CHECK(seen.size() == 3);
  CHECK(rig.sh("find . -mindepth 1 | sort; cat a") == "./a\n./d\n./d/b\n./moved\n2");
  CHECK(rig.last_call().outcome == Outcome::ok);
  CHECK(rig.last_call().changed == Strings{"a", "d/c"});
  CHECK(rig.last_call().rejected == Strings{"d/b", "moved", "n/moved"});
}

TEST_CASE("a commit does not land if a path is rejected") {
  const Lister lister = GENERATE(Lister::scan, Lister::overlay);
  if (!can_list(lister)) return;
  ChangeRig rig{lister, new_repository + "echo 1 | tee a b; git add .; git commit -qm one"};
  rig.hooks.register_hook(answering(Verdict::reject({"a"}, "Keep it.")));
  CHECK_THAT(rig.run_command("echo 2 | tee a b; git commit -qam two"), has("a call of their own"));
  CHECK(rig.sh("git status --short; git log --format=%s; git fsck") == "one\n");
}

TEST_CASE("a person sees the real diff while the files are untouched") {
  const Lister lister = GENERATE(Lister::scan, Lister::overlay);
  if (!can_list(lister)) return;
  const bool allows = GENERATE(false, true);
  ChangeRig rig{lister, "echo old >a"};
  rig.hooks.register_hook(answering(Verdict::ask("Look.")));
  rig.answer_with(Approval::defer());
  rig.model.calls("run_command", command("echo new >a; echo output; exit 3")).says("Done.");
  REQUIRE(rig.run().status == RunStatus::waiting);
  CHECK(rig.workspace.read("a") == "old\n");
  CHECK_THAT(rig.requests.at(0).diff, has("+++ b/a\n@@ -1,1 +1,1 @@\n-old\n+new\n"));

  const std::string id = rig.state.session_id();
  rig.state = AgentState{""};
  rig.state = rig.loop.run(AgentState::resume(rig.journal, id));
  rig.state.answer(rig.state.pending_approvals().at(0).call_id,
                   allows ? Approval::allow("ann") : Approval::deny("No.", "ann"));
  CHECK(rig.run().status == RunStatus::completed);
  CHECK(rig.workspace.read("a") == (allows ? "new\n" : "old\n"));
  const AuditEntry call = rig.last_call();
  CHECK(call.outcome == (allows ? Outcome::error : Outcome::denied));
  CHECK(call.decided_by == "ann");
  CHECK(call.exit_code == 3);
  CHECK_THAT(call.result, has("output"));
  rig.undo();
  CHECK(rig.workspace.read("a") == "old\n");
}

TEST_CASE("with nobody to ask, or after a new prompt, changes that need approval are dropped") {
  ChangeRig rig{Lister::scan};
  rig.hooks.register_hook(answering(Verdict::ask("Look.")));
  CHECK_THAT(rig.run_command("touch a"), has("nobody to ask"));
  CHECK(rig.last_call().outcome == Outcome::denied);

  rig.answer_with(Approval::defer());
  rig.run_command("touch b");
  rig.state.add_prompt("Never mind.");
  rig.run();
  CHECK(rig.last_call().outcome == Outcome::cancelled);
  CHECK(rig.sh("ls").empty());
}

TEST_CASE("what the user saves before the changes land is not overwritten") {
  const bool during_approval = GENERATE(false, true);
  if (!overlay_works()) return;
  ChangeRig rig{Lister::overlay, "echo 1 | tee edited deleted ours"};
  const auto save = [&] { rig.sh("echo user | tee edited deleted added"); };
  rig.hooks.register_hook(before_apply("judge", [&](const ApplyContext&) {
    if (!during_approval) save();
    return during_approval ? Verdict::ask("Look.") : Verdict::proceed();
  }));
  rig.guard =
      PermissionGuard{PermissionMode::bypass, [&](const ApprovalRequest&) -> Task<Approval> {
                        save();
                        co_return Approval::allow();
                      }};
  CHECK_THAT(rig.run_command("echo 2 | tee edited added ours; rm deleted"),
             has("added added, deleted deleted, modified edited. Someone else changed it"));
  CHECK(rig.sh("cat added deleted edited ours") == "user\nuser\nuser\n2\n");
}

TEST_CASE("a failing before_apply hook does what its on_failure says") {
  const auto [mode, outcome] = GENERATE(table<OnFailure, std::string>(
      {{OnFailure::proceed, "ok"}, {OnFailure::block, "skipped"}, {OnFailure::ask, "denied"}}));
  const bool hangs = GENERATE(false, true);
  ChangeRig rig{Lister::scan};
  rig.hooks.register_hook(before_apply("broken",
                                       [hangs](const ApplyContext&) -> Task<> {
                                         if (hangs) co_await sleep_for(1h);
                                         throw std::runtime_error{"broken"};
                                       },
                                       {.timeout = hangs ? 10ms : 1min, .on_failure = mode}));
  rig.run_command("touch a");
  CHECK(rig.outcomes() == Strings{outcome});
  CHECK(rig.workspace.contains("a") == (outcome == "ok"));
  CHECK(rig.events_of("hook_failed").size() == 1);
}

TEST_CASE("a cancellation is no way past a before_apply hook") {
  ChangeRig rig{Lister::scan};
  rig.hooks.register_hook(before_apply("slow", [&](const ApplyContext&) -> Task<> {
    rig.loop.cancel();
    co_await sleep_for(1h);
  }));
  rig.run_command("touch a");
  CHECK_FALSE(rig.workspace.contains("a"));
}

TEST_CASE("a PreApply script reads the changes and rejects some or all") {
  const auto [reply, left] = GENERATE(table<std::string, std::string>({
      {"", "2\n2\n"},
      {R"(echo '{"hookSpecificOutput": {"rejectPaths": ["a"]}}')", "1\n2\n"},
      {R"(echo 'noise {"rejectPaths": ["b"]}')", "2\n1\n"},
      {R"(echo '{"rejectPaths": ["a]}')", "1\n1\n"},
      {R"(echo '{"hookSpecificOutput": {"permissionDecision": "ask"}}')", "1\n1\n"},
      {"exit 2", "1\n1\n"},
  }));
  INFO(reply);
  ChangeRig rig{Lister::scan, "echo 1 | tee a b"};
  ExternalHooks external;
  rig.hooks.register_hook(external.make_hook(
      {.event = "PreApply",
       .matcher = "Bash",
       .target = "cd " + rig.outside.root().string() +
                 "; cat $(tee seen | grep -oP '\"(before|after)\":\"\\K[^\"]*') >bytes\n" +
                 reply}));
  rig.run_command("echo 2 | tee a b");
  CHECK(rig.sh("cat a b") == left);
  const json::value seen = json::parse(rig.outside.read("seen"));
  CHECK(seen.at_pointer("/tool_input/command") == "echo 2 | tee a b");
  CHECK(seen.at_pointer("/changes/1/kind") == "modified");
  CHECK(seen.at_pointer("/changes/1/ignored") == false);
  CHECK(rig.outside.read("bytes") == "1\n2\n1\n2\n");
}

TEST_CASE("an Edit deny rule holds against a script, with snapshots or without") {
  const Lister lister = GENERATE(Lister::scan, Lister::overlay);
  if (!can_list(lister)) return;
  ChangeRig rig{lister, "mkdir db; echo 1 | tee db/schema other"};
  if (GENERATE(false, true)) rig.snapshots.reset();
  rig.guard = PermissionGuard{PermissionMode::bypass, {}, {.deny = {"Edit(db/**)"}}};
  CHECK_THAT(rig.run_script("echo 2 | tee db/schema db/new other"),
             has("The rule Edit(db/**) denies"));
  CHECK(rig.sh("cat db/* other") == "1\n2\n");
  rig.run_script("rm db/schema");
  CHECK(rig.last_call().outcome == Outcome::denied);
}

TEST_CASE("an Edit deny rule holds against a commit that leaves the file as it was") {
  const Lister lister = GENERATE(Lister::scan, Lister::overlay);
  if (!can_list(lister)) return;
  ChangeRig rig{lister, new_repository + "echo 1 >a; git add a; git commit -qm 1"};
  rig.guard = PermissionGuard{PermissionMode::bypass, {}, {.deny = {"Edit(a)"}}};
  CHECK_THAT(rig.run_script("echo 2 >a; git commit -qam 2; echo 1 >a"), has("Edit(a) denies"));
  CHECK(rig.sh("git show HEAD:a :a") == "1\n1\n");
}

TEST_CASE("a call whose changes cannot be listed does not run where something judges them") {
  ChangeRig rig{Lister::scan};
  rig.run_command("touch first");
  shell(rig.folder.root(), "cd snapshots/*.git; rm manifest; mkdir -p manifest/in-the-way");
  rig.hooks.register_hook(answering(Verdict::skip("No.")));
  CHECK_THAT(rig.run_command("touch second"), has("nothing could check"));
  CHECK_THAT(rig.run_command("ls"), has("first") && !has("second"));
}

TEST_CASE("what a scan rolls back is kept aside, as it may be the user's") {
  ChangeRig rig{Lister::scan, "echo 1 >a"};
  rig.hooks.register_hook(answering(Verdict::skip("No.")));
  CHECK_THAT(rig.run_command("echo 2 >a"), has("rolled back are in"));
  CHECK(shell(rig.folder.root(), "cat snapshots/*/rolled-back/*/*/a") == "2\n");
}

TEST_CASE("a change is ignored where git says so") {
  ChangeRig rig{Lister::scan, R"(git init -q; mkdir -p a/b; echo private >.git/info/exclude
    printf '\xef\xbb\xbf*.log\r\n!keep.log\n/top\nd/\na/**/deep\n[xy].c \n\\#h\n{a,b}\n' >.gitignore
    printf '!x.log\nb/local\n' >a/.gitignore; touch tracked.log; git add -f tracked.log)"};
  std::string ignored;
  rig.hooks.register_hook(before_apply("list", [&](const ApplyContext& call) {
    for (const Change& change : call.changes())
      ignored += change.ignored() ? change.path() + '\n' : "";
  }));
  rig.run_command(
      "for at in . a a/b; do mkdir $at/d; for name in x.log keep.log top d/f d/keep.log deep x.c "
      "z.c "
      "'#h' '{a,b}' private local tracked.log; do echo 1 >$at/$name; done; done");
  CHECK(ignored == rig.sh("git ls-files --others --ignored --exclude-standard"));
  CHECK(std::ranges::count(ignored, '\n') > 15);
}

}  // namespace tenter::test
