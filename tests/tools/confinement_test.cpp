#include "support/change_rig.hpp"

namespace tenter::test {

TEST_CASE("a command sees the user's toolchains and configuration, and nothing else of theirs") {
  if (!overlay_works()) return;
  HomeRig rig;
  for (const char* file : {"notes", "project/.env", ".local/share/app/data", ".cache/browser/page",
                           "project/lib/a", ".pyenv/versions/a"})
    rig.home.write(file, file + "\n"s);
  rig.home.write_script("project/bin/tool", "cat ~/project/lib/a");
  rig.home.write("dotfiles/git",
                 "[include]\npath = ~/.identity\n[http]\nextraHeader = Authorization: hunter2\n"
                 "[url \"https://hunter2@a.test/\"]\ninsteadOf = a:\n");
  rig.home.write(".identity", "[user]\nname = Ann\n");
  shell(rig.home.root(), "ln -s dotfiles/git .gitconfig; mkdir .local/bin");
  const ScopedVariable path{
      "PATH", fmt::format("{0}/project/bin:{0}/.local/bin:{0}:/usr/bin", rig.home.root().string())};
  const ScopedVariable version{"PYENV_VERSION", "3.9"};
  const ScopedVariable index{"PIP_INDEX_URL", "https://a:hunter2@a.test/simple"};
  CHECK(rig.run_script("cd; tool; git config user.name; echo $PYENV_VERSION $PIP_INDEX_URL; grep "
                       "-R hunter2 . 2>&-\n"
                       "cat notes project/.env .local/share/app/data .cache/browser/page "
                       ".pyenv/versions/a 2>&-") ==
        "Exit code 1\nproject/lib/a\nAnn\n3.9 https://a.test/simple\n.pyenv/versions/a\n");
  CHECK_THAT(rig.run_command("cat ~/notes"), has("No such file") && has("sandbox.readable"));
}

TEST_CASE("no Unix socket of the machine can be reached, even in a folder that shows") {
  if (!overlay_works()) return;
  HomeRig rig;
  rig.home.write(".pyenv/version", "");
  const Program server{
      {"/usr/bin/python3", "-uc",
       "import socket, sys; s = socket.socket(socket.AF_UNIX); s.bind(sys.argv[1]); "
       "s.listen(); print('up'); s.accept()",
       rig.home / ".pyenv/socket"}};
  std::ignore = server.first_line();
  CHECK_THAT(rig.run_command("cd ~/.pyenv; /usr/bin/python3 -c \"import socket; "
                             "socket.socket(socket.AF_UNIX).connect('socket')\""),
             has("Exit code 1") && has("Errno"));
}

TEST_CASE(
    "a cache starts warm, lasts, and is not the user's, another project's or another tenant's") {
  if (!overlay_works()) return;
  HomeRig rig;
  rig.home.write(".npm/a", "users\n");
  const std::string write =
      "echo new | tee ~/.npm/{a,b} ~/.cache/tool ~/.cargo/registry/c >/dev/null";
  CHECK(rig.run_command("cat ~/.npm/a; " + write) == "users\n");
  CHECK(shell(rig.home.root(), "cat .npm/*; ls -A .cache") == "users\ntenter\n");

  const std::string read = "cat ~/.npm/{a,b} ~/.cache/tool ~/.cargo/registry/c 2>&-; touch a";
  const auto session_of = [&](const std::string& tenant) {
    rig.model = ScriptedModel{};
    rig.state = AgentState{"Go.", {rig.journal, Workspace{rig.workspace.root()}, tenant}};
  };
  session_of("");
  CHECK(rig.run_command(read) == "new\nnew\nnew\nnew\n");
  rig.start(read);
  CHECK_THAT(rig.await_output("p1", "Exit code"), has("new\nnew\nnew\nnew\n"));
  session_of("other");
  CHECK(rig.run_command(read) == "users\n");

  const auto read_in = [&](const std::filesystem::path& folder) {
    const Workspace project{folder};
    rig.model = ScriptedModel{};
    rig.tools = standard_tools(project, {.sandbox = Sandbox{SandboxOptions{}}});
    rig.state = AgentState{"Go.", {rig.journal, project}};
    return rig.run_command(read);
  };
  shell(rig.workspace.root(), "git init -q; mkdir part; git init -q clone");
  CHECK(read_in(rig.workspace / "part") == "new\nnew\nnew\nnew\n");
  CHECK(read_in(rig.workspace / "clone") == "users\n");
}

TEST_CASE("what a Read rule denies reaches the model through no program, and git still works") {
  const Lister lister = GENERATE(Lister::overlay, Lister::scan);
  if (!can_list(lister)) return;
  ChangeRig rig{
      lister,
      new_repository + R"(mkdir -p deep/secrets; echo an old recipe >deep/secrets/a; echo 1 >code
      git add .; git commit -qm a; echo the new recipe >deep/secrets/a; git commit -qam b; echo 2 >code
      echo .env >.git/info/exclude; echo NAME=some recipe >.env)"};
  rig.guard =
      PermissionGuard{PermissionMode::bypass, {}, {.deny = {"Read(secrets/**)", "Read(.env)"}}};
  for (const char* command :
       {"grep -r recipe .", "git log -p", "git show", "git grep recipe HEAD~1",
        "git show | tail -2", "git show --color=always", "git show --no-prefix",
        "git show --word-diff", "git show HEAD~1:deep/secrets/a"})
    CHECK_THAT(rig.run_command(command), !has("recipe"));
  CHECK_THAT(rig.run_script("cat deep/secrets/a .env; git show HEAD:deep/secrets/a"),
             !has("recipe"));
  CHECK_THAT(rig.run_command("git show --word-diff; echo and after"), has("and after"));
  if (lister == Lister::overlay) {
    CHECK_THAT(rig.run_script(". ./.env && echo loaded; rev .env deep/secrets/a"),
               has("loaded") && !has("epicer"));
    rig.run_script("git commit -qam c");
  }
  rig.run_command("git add -A && git commit -qm d");
  CHECK(rig.sh("git show HEAD:code HEAD:deep/secrets/a; git status -s") == "2\nthe new recipe\n");
}

TEST_CASE("a program loads its .env, and the model gets none of the secret values") {
  const Lister lister = GENERATE(Lister::overlay, Lister::scan);
  if (!can_list(lister)) return;
  ChangeRig rig{lister,
                new_repository +
                    R"(mkdir app; echo API_KEY=an-older-value >app/.env; git add .; git commit -qm a
      printf '\xef\xbb\xbfAPI_KEY="plum-pudding" # live\r\nexport DB_PASS=cat\nSTRIPE=x8Kq2LmZ09vTr4\nPORT=3000\n' >app/.env
      echo URL=postgres://app:tiger@db/app >>app/.env)"};
  rig.hooks.register_hook(redact_secrets_hook());
  const auto hides_all = Catch::Matchers::Predicate<std::string>(
      [](const std::string& text) {
        return !shell::one_of(text, "*plum*|*=cat*|*x8Kq*|*tiger*|*older*");
      },
      "holds no secret");
  for (const char* command : {"grep -rn = app", "git diff", "git show", "git show | grep KEY"})
    CHECK_THAT(rig.run_command(command), has("API_KEY=") && hides_all);
  CHECK_THAT(
      rig.run_script(
          ". app/.env 2>&-; echo $PORT ${#STRIPE} $STRIPE $URL plum-pudding; tee copy <app/.env"),
      has("3000 14 ") && has("postgres://app:") && hides_all);
  CHECK_THAT(rig.call("read_file", {{"path", "copy"}}), hides_all);
  CHECK_THAT(rig.call("read_file", {{"path", "app/.env"}}), has("plum"));
}

TEST_CASE("a secret is redacted after a silent copy, and also if it is short or a number") {
  ChangeRig rig{Lister::scan,
                R"(printf 'DB_PASSWORD=s3cr3t!\nPIN_SECRET=48151623\nMAX_TOKENS=100000\n' >.env)"};
  rig.hooks.register_hook(redact_secrets_hook());
  rig.run_script(". ./.env; echo $DB_PASSWORD $PIN_SECRET $MAX_TOKENS 148151623 >copy");
  CHECK_THAT(rig.call("read_file", {{"path", "copy"}}),
             !has("s3cr3t") && !has(" 48151623") && has(" 100000 148151623"));
}

TEST_CASE("a command that passes a limit is ended, and the model is told which") {
  if (!overlay_works()) return;
  const auto [command, key] = GENERATE(table<std::string, std::string>({
      {"for i in 1 2 3; do /usr/bin/python3 -c 'import time; a = b\"x\" * 40_000_000; "
       "time.sleep(60)' & done; wait",
       "memoryMiB"},
      {"for i in $(seq 30); do head -c 4M /dev/zero >/dev/shm/$i; done; sleep 60", "memoryMiB"},
      {"for i in $(seq 40); do sleep 60 & done; wait", "processes"},
      {"head -c 6M /dev/zero >big", "writtenMiB"},
      {"for i in $(seq 3); do head -c 3M /dev/zero >/tmp/$i; done; sleep 60", "writtenMiB"},
  }));
  HomeRig rig{"true", {.limits = {100, 20, key == "writtenMiB" ? 5U : 1000U}}};
  CHECK_THAT(rig.run_command(command), has("sandbox.limits." + key));
  CHECK(rig.last_call().outcome == Outcome::error);
}

TEST_CASE("memory that is only reserved, or shared between processes, counts at most once") {
  if (!overlay_works()) return;
  HomeRig rig{"true", {.limits = {.memory_mib = 100}}};
  rig.workspace.write(
      "fork.py",
      "import mmap, os, time\nroom = mmap.mmap(-1, 1 << 30)\na = b'x' * 40_000_000\n"
      "os.fork(); os.fork(); time.sleep(0.3)");
  CHECK(rig.run_command("/usr/bin/python3 fork.py; echo done") == "done\n");
}

TEST_CASE("the file tools see the session's /tmp") {
  if (!overlay_works()) return;
  HomeRig rig{"true", {.strict = GENERATE(false, true)}};
  rig.run_command("echo one >/tmp/out.txt; ln -s /etc/passwd /tmp/link");
  CHECK(rig.call("read_file", {{"path", "/tmp/out.txt"}}) == "one\n");
  CHECK_THAT(rig.call("write_file", {{"path", "/tmp/tenter-test/s.sh"}, {"content", "echo two"}}),
             has("Created /tmp/tenter-test/s.sh"));
  rig.call("patch_file",
           {{"path", "/tmp/tenter-test/s.sh"}, {"old_string", "two"}, {"new_string", "three"}});
  CHECK(rig.run_command("sh /tmp/tenter-test/s.sh") == "three\n");
  CHECK(rig.call("search", {{"pattern", "three"}, {"path", "/tmp"}}) ==
        "/tmp/tenter-test/s.sh:1:echo three\n");
  CHECK_FALSE(fs::exists("/tmp/tenter-test"));
  CHECK_THAT(rig.call("read_file", {{"path", "/tmp/link"}}), has("outside the workspace"));
  CHECK(rig.undo().not_undoable.empty());
}

TEST_CASE("git may change its config, but for the keys that run programs or move credentials") {
  if (!overlay_works()) return;
  HomeRig rig{new_repository + "git commit -qm a --allow-empty; git init -q --bare ignored.git"};
  rig.hooks.register_hook(protect_paths_hook({}));
  rig.hooks.register_hook(risk_guard_hook());
  for (const char* line : {"config merge.conflictStyle diff3", "config my.own key",
                           "config alias.st 'status -s'", "remote add origin https://a.test/a",
                           "remote set-url origin ignored.git", "push -qu origin main",
                           "branch -m trunk", "config --unset my.own", "remote rename origin up"}) {
    CHECK(rig.run_command("git "s + line + " 2>&- && echo done") == "done\n");
  }
  const std::string config = rig.workspace.read(".git/config");
  CHECK_THAT(config, has("[branch \"trunk\"]\n\tremote = up"));
  for (const char* setting :
       {"core.fsmonitor x", "core.sshCommand x", "alias.a '!x'", "alias.a 'rebase -x x'",
        "credential.https://a.test.helper x", "url.https://b.test/.insteadOf https://a.test/",
        "http.proxy x", "diff.a.textconv x", "remote.up.url ext::x", "include.path x",
        "gpg.ssh.program x"})
    CHECK_THAT(rig.run_script("git config "s + setting), has("None of this call's changes"));
  CHECK(rig.workspace.read(".git/config") == config);
}

TEST_CASE("a commit goes through unsigned where the key is hidden, and the model is told") {
  if (!overlay_works()) return;
  HomeRig rig{new_repository};
  rig.home.write(".ssh/key", "");
  rig.home.write(
      ".gitconfig",
      "[commit]\ngpgSign = true\n[gpg]\nformat = ssh\n[user]\nsigningKey = ~/.ssh/key\n");
  CHECK_THAT(rig.run_command("git commit -qm a --allow-empty"),
             has("signed nothing") && !has("Exit code"));
  CHECK(rig.sh("git log --format=%s") == "a\n");
}

TEST_CASE("plain readers run unasked, and always covers a test runner") {
  if (!overlay_works()) return;
  HomeRig rig{"touch a"};
  rig.guard = PermissionGuard{};
  const auto check = [&](const std::string& line) {
    return rig.loop
        .run(check_call(rig.state, rig.tools, "run_command", command(line),
                        {.permission_guard = &rig.guard}))
        .action;
  };
  for (const char* line :
       {"git config user.name", "git stash show -p", "git diff $(git merge-base HEAD main)",
        "find . -name '*.c' | xargs wc -l", "find . -type f -exec grep -l a {} +", "hexdump -C a",
        "node --version", "iconv -f latin1 -t utf8 a"}) {
    CAPTURE(line);
    CHECK(check(line) == CheckedCall::Action::allow);
  }
  for (const char* line :
       {"git config user.name B", "git config --unset user.name", "iconv -o b a", "node -v a.js",
        "find /etc | xargs cat", "find . | xargs sort", "cat $(cat a)", "hexdump /etc/passwd"}) {
    CAPTURE(line);
    CHECK(check(line) == CheckedCall::Action::ask);
  }

  rig.guard = PermissionGuard{
      PermissionMode::standard,
      [](const ApprovalRequest&) -> Task<Approval> { co_return Approval::allow_always(); }};
  for (const std::string runner :
       {"python -m pytest", "python3 -m unittest", "node --test", "pytest >/tmp/log"}) {
    rig.run_command(runner + " a");
    CAPTURE(runner);
    CHECK(check(runner + " b") == CheckedCall::Action::allow);
  }
  CHECK(check("python -m pip install a") == CheckedCall::Action::ask);
}

}  // namespace tenter::test
