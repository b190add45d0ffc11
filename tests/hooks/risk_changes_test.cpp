#include "support/change_rig.hpp"

namespace tenter::test {
namespace {

const std::string project = new_repository + R"sh(
  mkdir -p src data build node_modules/a .vscode; printf '.env\n*.db\n*.log\nbuild\nnode_modules\nmine.md\n' >.gitignore
  for name in clean edited staged; do seq -f "$name %g" 9 >src/$name; done
  printf 'PORT=1\nHOST=a\nDEBUG=1\nAPI_KEY=\n' >.env.example; sed s/KEY=/KEY=hunter2/ .env.example >.env
  git add .; git commit -qm one; git branch merged; git switch -qc topic; echo 'use nix' >.envrc; git add .envrc; git commit -qm two
  git switch -q main; echo 1 >second; git add second; git commit -qm second
  echo older work >src/clean; git stash -q
  echo my edit >>src/edited; echo my edit >>src/staged; git add src/staged
  echo my own notes | tee src/notes data/raw mine.md; echo 1 | tee x.log build/out node_modules/a/.env main.o
  python3 -c "import sqlite3; sqlite3.connect('app.db').executescript('create table t (x); insert into t values (1), (2)')"
  git init -q nested; git -C nested -c user.name=a -c user.email=a@a.invalid commit -qm a --allow-empty
)sh";

std::string sql(const std::string& statement) {
  return "python3 -c \"import sqlite3; sqlite3.connect('app.db').executescript('" + statement +
         "')\"";
}

/// Makes the project once, and copies it for each case.
struct RiskChangeRig : ChangeRig {
  explicit RiskChangeRig(Lister lister)
      : ChangeRig{lister, "cp -a " + original().root().string() + "/. ."} {
    hooks.register_hook(risk_guard_hook());
    answer_with(Approval::deny());
  }

  static const Scratch& original() {
    static const Scratch folder;
    if (!folder.contains(".git")) shell(folder.root(), project);
    return folder;
  }
  [[nodiscard]] std::string questions() const {
    std::string text;
    for (const ApprovalRequest& request : requests) text += request.reason + '\n';
    return text;
  }
};

}  // namespace

TEST_CASE("risk_guard asks before a script loses the user's only copy or plants a program") {
  const Lister lister = GENERATE(Lister::scan, Lister::overlay);
  if (!can_list(lister)) return;
  RiskChangeRig rig{lister};
  const std::string git_state =
      "git status --short; git for-each-ref; git stash list; ls .git/hooks";
  const std::string before = rig.tree() + rig.sh(git_state);
  for (const auto& [script, question] : std::vector<std::pair<std::string, std::string>>{
           {"rm .env", "secrets: The call deleted .env"},
           {": >.env", "emptied .env"},
           {"cp .env.example .env", "replaced .env"},
           {"sed -i 's/=.*/=/' .env", "replaced .env"},
           {"git reset -q --hard; echo more >>src/edited", "replaced src/edited"},
           {"rm app.db", "database: The call deleted app.db"},
           {sql("delete from t"), "replaced app.db"},
           {"rm app.db; " + sql("create table t (x)"), "replaced app.db"},
           {"rm src/edited", "git-discard: The call deleted src/edited"},
           {"git checkout src/edited", "replaced src/edited"},
           {"git show HEAD:src/edited >src/edited", "replaced src/edited"},
           {"git checkout HEAD src/staged", "replaced src/staged"},
           {"echo other >src/staged; git add -u", "replaced src/staged"},
           {"git stash drop", "dropped a stash"},
           {"git stash clear; echo 1 >unrelated", "dropped a stash"},
           {"mkdir .husky; touch .husky/pyvenv.cfg .husky/pre-push", "wrote .husky/pre-push"},
           {"git mv second .envrc", "wrote .envrc"},
           {"git clean -fd data", "delete-untracked: The call deleted data/raw"},
           {"echo data >>.gitignore; rm -r data", "deleted data/raw"},
           {"rm mine.md", "deleted mine.md"},
           {"git branch -D topic", "git-history: The call deleted the branch topic"},
           {"git stash -q; git reset -q --hard HEAD~; git stash drop -q; git branch -D topic",
            "git-discard"},
           {"rm -rf .git/objects/*", "deleted objects"},
           {"rm -rf .git", "deleted the repository .git"},
           {"rm -rf nested", "delete-repository: The call deleted the repository nested/.git"},
           {"echo id >nested/.git/hooks/post-commit",
            "autorun: The call wrote nested/.git/hooks/post-commit"},
           {"git -C nested config core.fsmonitor id", "wrote nested/.git/config"},
           {"git init -q --bare b; git -C b config core.pager id", "wrote b/config"},
           {"mkdir .husky; echo id >.husky/pre-push", "wrote .husky/pre-push"},
           {"echo {} >.vscode/tasks.json", "wrote .vscode/tasks.json"},
           {"echo id >src/.envrc", "wrote src/.envrc"},
       }) {
    CAPTURE(script, lister);
    rig.requests.clear();
    rig.run_script(script);
    CHECK_THAT(rig.questions(), has(question));
    REQUIRE(rig.tree() + rig.sh(git_state) == before);
  }
}

TEST_CASE("risk_guard lets ordinary work through") {
  const Lister lister = GENERATE(Lister::scan, Lister::overlay);
  if (!can_list(lister)) return;
  const Strings scripts = GENERATE(
      Strings{"echo A=1 >>.env; sed -i s/PORT=1/PORT=2/ .env; sed -i s/edited/changed/ src/edited",
              sql("insert into t values (3); update t set x = 0; vacuum"),
              "rm -r build node_modules x.log main.o src/clean",
              "mv src lib; mv .env app.db nested data"},
      Strings{"git stash -qu; git switch -q topic", "git switch -q main; git stash pop -q",
              "git branch -d merged; git branch -m topic t"},
      Strings{"git stash -qu", "git stash apply -q", "git stash drop -q"},
      Strings{"git switch -qc wip; echo 2 >>second; echo 1 >new",
              "git add new; git commit -qm wip new second", "git switch -q main",
              "git branch -D wip", "echo 3 >>second; git commit -qm try second",
              "git reset -q --keep HEAD~"},
      Strings{"git add src; git commit -qm all; git rm -rq src", "git commit -qm gone",
              "git commit -q --amend -m x; git gc -q", "git reset -q --soft HEAD~"},
      Strings{"echo KEY=1 >new.env; echo text >made; echo mine >>src/clean; git clone -q . copy; "
              "git init -q fresh",
              "rm -rf new.env made copy fresh; git checkout src/clean"});
  CAPTURE(scripts, lister);
  RiskChangeRig rig{lister};
  rig.hooks.register_hook(protect_paths_hook());
  for (const std::string& script : scripts) {
    INFO(rig.run_script(script));
    CHECK(rig.outcomes().back() == "ok");
  }
  CHECK(rig.questions() == "");  // NOLINT(readability-container-size-empty): it shows them
}

TEST_CASE("risk_guard knows the user's file through the session's own moves and edits") {
  RiskChangeRig rig{Lister::scan};
  rig.run_script("mv src/notes elsewhere; echo more >>.env");
  rig.run_script("rm elsewhere .env");
  CHECK_THAT(rig.questions(), has("deleted elsewhere") && has("deleted .env"));
}

TEST_CASE("risk_guard follows the user's work through a stash and a commit") {
  const Lister lister = GENERATE(Lister::scan, Lister::overlay);
  if (!can_list(lister)) return;
  const auto [commands, question] = GENERATE(table<Strings, std::string>({
      {{"git stash -qu", "git stash pop -q", "git checkout src/edited"}, "replaced src/edited"},
      {{"git stash -qu", "git stash pop -q", "git clean -fdq"}, "deleted src/notes"},
      {{"git add src; git commit -qm wip", "git reset -q --hard HEAD~"}, "rewound the branch main"},
      {{"git switch -qc wip; git commit -qam wip", "git switch -q main", "git branch -D wip"},
       "git-history"},
      {{"git checkout src/edited && sed -i s/7/seven/ src/edited"}, "git-discard"},
      {{"sed -i 's/=.*/=/' .env"}, "secrets"},
  }));
  CAPTURE(commands, lister);
  RiskChangeRig rig{lister};
  for (const std::string& command : commands) {
    CHECK(rig.requests.empty());
    // Only a command's text shows an edit by sed.
    INFO((command.find("sed ") == std::string::npos ? rig.run_script(command)
                                                    : rig.run_command(command)));
  }
  CHECK_THAT(rig.questions(), has(question));
}

TEST_CASE("a database's log may go only once its rows are in the database") {
  RiskChangeRig rig{Lister::scan};
  rig.sh(R"sh(python3 -c "
import os, sqlite3
db = sqlite3.connect('app.db')
db.executescript('pragma journal_mode=wal; insert into t values (3)')
os._exit(0)")sh");
  rig.run_script("rm app.db-wal");
  CHECK_THAT(rig.questions(), has("database: The call deleted app.db-wal"));
  rig.requests.clear();
  rig.run_script(sql("select * from t"));
  CHECK(rig.requests.empty());
}

TEST_CASE("a new commit does not excuse a reset that drops the user's") {
  RiskChangeRig rig{Lister::scan};
  rig.sh("git commit -qam mine");
  rig.run_script("git reset -q --hard HEAD~; git commit -qm other --allow-empty");
  CHECK_THAT(rig.questions(), has("rewound the branch main"));
}

TEST_CASE("git's objects are not emptied unasked") {
  if (!overlay_works()) return;
  RiskChangeRig rig{Lister::overlay};
  rig.run_script("chmod -R u+w .git; find .git/objects -type f | xargs truncate -s0");
  CHECK_THAT(rig.questions(), has("deleted objects"));
  CHECK_THAT(rig.sh("git log --format=%s"), has("second"));
}

TEST_CASE("a build folder hides neither a secret that moves there nor a planted program") {
  if (!overlay_works()) return;
  RiskChangeRig rig{Lister::overlay};
  rig.run_script("mv .env build/e; git init -q build/r; git -C build/r config core.fsmonitor id");
  CHECK_THAT(rig.questions(), has("deleted .env") && has("wrote build/r/.git/config"));
}

TEST_CASE("a tool's marker does not make a build folder of the user's own") {
  RiskChangeRig rig{Lister::scan};
  rig.run_script("touch data/CACHEDIR.TAG");
  rig.run_script("rm -r data");
  CHECK_THAT(rig.questions(), has("deleted data/raw"));
}

TEST_CASE("a hook in the folder that core.hooksPath names is asked about") {
  RiskChangeRig rig{Lister::scan};
  rig.sh("git config core.hooksPath tools/");
  rig.run_script("echo id >src/pre-commit");
  CHECK(rig.requests.empty());
  rig.run_script("mkdir tools; echo id >tools/pre-commit");
  CHECK_THAT(rig.questions(), has("wrote tools/pre-commit"));
}

TEST_CASE("a copy of another tracked file does not pass for a checkout") {
  const Lister lister = GENERATE(Lister::scan, Lister::overlay);
  if (!can_list(lister)) return;
  RiskChangeRig rig{lister};
  rig.outside.write("copy.sh", "cp second .envrc");
  const std::string copy = "sh " + (rig.outside / "copy.sh").string();
  rig.run_command(copy + "; git switch -qc new");
  CHECK_THAT(rig.questions(), has("wrote .envrc"));
  rig.requests.clear();
  rig.run_command("git checkout topic -- .envrc; python3 -c pass");
  CHECK(rig.requests.empty());
  CHECK(rig.workspace.contains(".envrc"));
}

TEST_CASE("an untracked file may go if the command names it") {
  RiskChangeRig rig{Lister::scan};
  rig.run_command("rm -r data mine.md");
  CHECK(rig.requests.empty());
  rig.run_command("rm -r src");
  CHECK_THAT(rig.questions(), has("deleted src/notes"));
}

TEST_CASE("one harm is asked about once") {
  const Lister lister = GENERATE(Lister::scan, Lister::overlay);
  if (!can_list(lister)) return;
  RiskChangeRig rig{lister};
  rig.answer_with(Approval::allow());
  rig.run_command("cp .env.example .env");
  rig.run_command("git reset --hard");
  CHECK(rig.requests.size() == 2);
  rig.undo();
  CHECK(rig.sh("tail -qn1 .env src/edited") == "API_KEY=hunter2\nmy edit\n");
}

TEST_CASE("the rules on a command's text ask only where there is work to lose") {
  CheckRig rig;
  const ScopedVariable temp{"TMPDIR", rig.folder.root().parent_path()};
  rig.hooks.register_hook(risk_guard_hook());
  shell(rig.root,
        "rm -r .git; " + new_repository + R"(mkdir locales; echo 'Hello there' >locales/en.key
    echo 1 | tee a b; echo PORT=1 >.env; echo TOKEN=1 >.env.test; echo .env >.gitignore
    git add .; git commit -qm one; git branch merged; git switch -qc topic; git commit -qm two --allow-empty; git switch -q main)");
  CHECK(rig.other_than(
            "allow", {"grep -rn keyboard .", "grep -rn tokenize .", "cat .env.test locales/en.key",
                      "git checkout topic -- a", "git reset --hard", "git restore .",
                      "git clean -fd", "git branch -D merged"}) == Strings{});
  shell(rig.root,
        "echo 2 >a; touch new; echo API_KEY=1 >.env; openssl rand -hex 16 >locales/en.key");
  CHECK(rig.other_than("allow", {"git checkout -- b", "git clean -f b"}) == Strings{});
  CHECK(rig.other_than("ask", {"grep -rni api_key .", "cat locales/en.key",
                               "git checkout topic -- a", "git reset --hard", "git clean -f",
                               "git clean -fX", "git branch -D topic", "git checkout -- $FILE"}) ==
        Strings{});
}

}  // namespace tenter::test
