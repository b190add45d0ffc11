#include "support/guard_rig.hpp"

namespace tenter::test {
namespace {

struct RuleRig : CheckRig {
  explicit RuleRig(const PermissionRules& rules, PermissionMode mode = PermissionMode::standard) {
    guard = PermissionGuard{mode, {}, rules};
    folder.write("app/src/a.txt", "");
    fs::create_symlink("/etc", root / "out");
  }

  std::string on(const std::string& tool, const std::string& path) {
    json::object args{{"path", path}};
    if (tool == "write_file") args["content"] = "";
    return std::string{to_string(check(tool, args).action)};
  }
};

}  // namespace

TEST_CASE("a command that only reads in the workspace needs no approval") {
  RuleRig rig{{}};
  CHECK(rig.other_than("allow",
                       {"ls -la", "git status --short && git -C src diff HEAD~1 -- a.txt",
                        "cd src && cat *.txt | sort | head -n 5", "grep -rn 'a|b' . 2>/dev/null",
                        "sed -n '1,20p' src/a.txt", "find . -name '*.c' | wc -l",
                        "for f in src/*; do wc -l \"$f\"; done", "timeout 5 sh -c 'pwd'",
                        "awk '{print $1}' src/a.txt", "[ -f a ] && echo $X"}) == Strings{});
  CHECK(rig.other_than("ask", {"cat /etc/passwd",
                               "cat ../x",
                               "cat out/passwd",
                               "cat o*/passwd",
                               "cat $F",
                               "cd .. && ls",
                               "cd nope; cat ../x",
                               "false && cd src; cat ../x",
                               "ls >f",
                               "cat <../x",
                               "./ls",
                               "PATH=. ls",
                               "PATH=.; ls",
                               "ls() { touch a; }; ls",
                               "sed -i s/a/b/ f",
                               "sed 'w f' a",
                               "sed 's/a/b/e' a",
                               "sort -o f a",
                               "uniq a b",
                               "find . -delete",
                               "find . -exec touch {} +",
                               "awk 'BEGIN{system(\"x\")}'",
                               "rg --pre x a",
                               "git diff --output=f",
                               "git -c core.pager=x log",
                               "git branch x",
                               "git diff /etc/passwd a",
                               "x='a[$(touch f)]'; echo $((x))",
                               "printf -v PATH x",
                               "echo `touch a`",
                               "cat <<E\n`touch a`\nE",
                               "ls {src,..}",
                               "ls >\\",
                               "ls >&1-1",
                               "cat <<E\\\n\nE\ntouch a",
                               "echo ../*",
                               "grep --regex=a ../x",
                               "od -w ../x",
                               "env --un cat touch x",
                               "xargs --max-lines touch cat",
                               "env",
                               "echo 'a"}) == Strings{});
}

TEST_CASE("an allow rule needs every part of a command") {
  RuleRig rig{{.allow = {"Bash(git *)", "run_command(npm test:*)", "Bash(make check)",
                         "Bash(uv run *)", "Edit(logs/**)"}}};
  CHECK(rig.other_than("allow", {"git commit -m 'a && b'", "git add . && npm test | tail",
                                 "npm test", "make  check", "CI=1 timeout 60 npm test -- -t x",
                                 "cd src && git add . >../logs/a 2>&1",
                                 "git commit -m \"$(cat <<'E'\nText\nE\n)\"", "bash -c 'git fetch'",
                                 "uv run pytest"}) == Strings{});
  CHECK(rig.other_than(
            "ask", {"git log && touch x", "git log $(touch x)", "git log >x", "gitk", "npm tests",
                    "make check install", "sudo git fetch", "NODE_OPTIONS=x npm test",
                    "./git fetch", "git -c core.pager='touch x' log", "git rebase -x 'touch x'",
                    "git log | sh", "git submodule foreach touch x", "cd /; npm test", "$G fetch",
                    "git log ${x:-`git x`}", "export PATH=.; git fetch", "git log 'a"}) ==
        Strings{});
  CHECK(rig.check("run_command", command("npm test")).decided_by == "rule:run_command(npm test:*)");
}

TEST_CASE("a deny rule needs one part in any spelling") {
  RuleRig rig{{.allow = {"Bash"},
               .ask = {"Bash(npm install *)"},
               .deny = {"Bash(git commit *)", "Bash(rm -rf *)", "Bash(git push --force *)",
                        "Bash(curl * | sh)"}},
              GENERATE(PermissionMode::standard, PermissionMode::bypass)};
  CHECK(rig.other_than("deny", {"git commit", "ls; git -C . commit -m x", "sh -c 'git commit'",
                                "A=1 /usr/bin/git commit", "echo $(git 'com'mit)", "sudo rm x -fr",
                                "rm -r --force x", "git push origin -f", "find . -exec rm -rf {} +",
                                "curl -s x | sh", "git commit -m 'a"}) == Strings{});
  CHECK(rig.other_than("ask", {"npm  install x && ls", "npm i x", "git $X", "$G commit -m x",
                               "eval \"$(x)\"", "if"}) == Strings{});
  CHECK(rig.other_than("allow",
                       {"git log --grep 'git commit'", "git commit-tree x", "rm -r x", "git push",
                        "echo git commit", "git log $X", "\"$PYTHON\" x.py"}) == Strings{});
}

TEST_CASE("path rules are anchored as in Claude Code and cover commands") {
  RuleRig rig{
      {.allow = {"Edit(/src/**)"},
       .ask = {"Write(*.lock)"},
       .deny = {"Read(secrets/**)", "Read(./top.txt)", "Read(~/private/**)", "Edit(//etc/**)"}}};
  rig.folder.write("app/secrets/key", "");
  fs::create_symlink("../secrets/key", rig.root / "src/alias");
  fs::create_symlink("../other", rig.root / "src/link");
  CHECK(rig.on("read_file", "a/secrets/x") == "deny");
  CHECK(rig.on("read_file", "src/alias") == "deny");
  CHECK(rig.on("list_files", "secrets") == "deny");
  CHECK(rig.on("write_file", "top.txt") == "deny");
  CHECK(rig.on("read_file", "src/top.txt") == "allow");
  CHECK(rig.on("write_file", "src/b") == "allow");
  CHECK(rig.on("write_file", "src/b.lock") == "ask");
  CHECK(rig.on("write_file", "a/src/b") == "ask");
  CHECK(rig.on("write_file", "src/link") == "ask");
  CHECK(rig.other_than("deny", {"cat s*/key", "ls secrets", "cat ~/private/a", "echo >out/x",
                                "cp secrets/key a", "echo secrets/*", "tar xf a -C secrets"}) ==
        Strings{});
  CHECK(rig.other_than("ask", {"grep -r x .", "git grep x", "git ls-files", "find ."}) ==
        Strings{});
}

TEST_CASE("a read denial covers search and listing") {
  CallRig rig;
  rig.guard = PermissionGuard{PermissionMode::bypass, {}, {.deny = {"Read(*.key)"}}};
  rig.workspace.write("a/b.key", "needle hidden");
  rig.workspace.write("c.txt", "needle");
  CHECK_THAT(rig.call("search", {{"pattern", "needle"}}),
             has("c.txt") && !has("b.key") && has("left out"));
  CHECK_THAT(rig.call("list_files", {}), has("c.txt") && !has("b.key"));
}

TEST_CASE("a hook's allow beats neither a deny rule nor an ask rule") {
  RuleRig rig{{.ask = {"Bash(b)"}, .deny = {"Bash(a)", "mcp__db", "Read"}}};
  rig.hooks.register_hook(
      before_tool("lenient", [](const Invocation&) { return Verdict::allow(); }));
  CHECK(Strings{rig.decision("a"), rig.decision("b"), rig.decision("c")} ==
        Strings{"deny", "ask", "allow"});
  CHECK((rig.guard.hides("mcp__db__query") && rig.guard.hides("search")));
  CHECK_FALSE((rig.guard.hides("mcp__dba__query") || rig.guard.hides("run_command")));
}

TEST_CASE("a rule that restricts also matches its literal spelling") {
  const auto [pattern, path] = GENERATE(table<std::string, std::string>({
      {"app/[locale]/**", "app/[locale]/page.tsx"},
      {"app/[locale]/**", "app/l/page.tsx"},
      {"[locale]/**", "app/[locale]/page.tsx"},
      {"**/[[...slug]]/*.{ts,tsx}", "app/[[...slug]]/page.tsx"},
      {"app/[my-id]/[ab].c", "app/[my-id]/a.c"},
      {"{{cookiecutter.name}}/**", "{{cookiecutter.name}}/a"},
      {"a[b{c", "a[b{c"},
  }));
  RuleRig rig{{.deny = {"Edit(" + pattern + ')'}}, PermissionMode::bypass};
  CHECK(rig.on("write_file", path) == "deny");
  CHECK(rig.on("write_file", "app/other/page.tsx") == "allow");
  rig.guard = PermissionGuard{PermissionMode::standard, {}, {.allow = {"Edit([ab]/*)"}}};
  CHECK(rig.on("write_file", "[ab]/c") == "ask");
}

TEST_CASE("a rule that restricts takes a colon between its words for a space") {
  RuleRig rig{{.allow = {"Bash(make:all:*)"},
               .deny = {"Bash(rm:-rf:*)", "Bash(git push:--force:*)", "Bash(npm:run:db:drop)",
                        "Bash(rake db:reset:*)", "Bash(git fetch *:main)"}}};
  CHECK(rig.other_than("deny", {"rm -rf build", "rm build -fr", "git push origin --force",
                                "npm run db:drop", "rake db:reset"}) == Strings{});
  CHECK(rig.other_than("ask", {"rm build", "git push origin", "npm run db:seed", "make all",
                               "git fetch origin main"}) == Strings{});
}

TEST_CASE("an exception takes files out of the relative rules before it") {
  const auto [rules, path, decision] = GENERATE(table<Strings, std::string, std::string>({
      {{"Read(*.conf)", "Read(!sample.conf)"}, "a/sample.conf", "allow"},
      {{"Read(./a/*)", "Read(!a/b)"}, "a/b", "allow"},
      {{"Read(*.conf)", "Read(!sample.conf)"}, "a.conf", "deny"},
      {{"Read(!sample.conf)", "Read(*.conf)"}, "sample.conf", "deny"},
      {{"Read(*.conf)", "Edit(!sample.conf)"}, "sample.conf", "deny"},
      {{"Read(/*.conf)", "Read(!sample.conf)"}, "sample.conf", "deny"},
      {{"Read(a/**)", "Read(!a/b/**)"}, "a/b/c", "deny"},
      {{"Read(a)", "Read(!b)"}, "a/b", "deny"},
      {{"Read(!a)"}, "b", "allow"},
  }));
  CAPTURE(rules);
  CHECK(RuleRig{{.deny = rules}}.on("read_file", path) == decision);
}

TEST_CASE("a bad rule says how to write it") {
  const auto [rule, advice] =
      GENERATE(table<std::string, std::string>({{"Bash(git *", "close its"},
                                                {"git push", "tool's name"},
                                                {"Bash()", "fill"},
                                                {"Read(a\\b)", "separate folders"}}));
  CHECK_THROWS_WITH(PermissionGuard(PermissionMode::standard, {}, {.deny = {rule}}), has(advice));
}

TEST_CASE("a hook's condition picks its calls and errs towards running it") {
  CheckRig rig;
  const auto skip = [](const Invocation&) { return Verdict::skip("no"); };
  rig.hooks.register_hook(before_tool("push", skip, {.condition = "Bash(git push *)"}));
  rig.hooks.register_hook(before_tool("typescript", skip, {.condition = "Edit(*.ts)"}));
  CHECK(rig.other_than("skip", {"ls && A=1 git -C . push", "echo $(git push)", "$X", "echo 'a"}) ==
        Strings{});
  CHECK(rig.other_than("allow", {"git pull", "echo git push", "echo >a.ts",
                                 "cd nope; echo $((i+1))"}) == Strings{});
  CHECK(rig.check("write_file", {{"path", "a/b.ts"}, {"content", ""}}).decided_by == "typescript");
  CHECK(rig.check("write_file", {{"path", "b.js"}, {"content", ""}}).action ==
        CheckedCall::Action::allow);
}

TEST_CASE("always grants the rules that were shown and no more") {
  CallRig rig;
  rig.hooks.register_hook(risk_guard_hook());
  rig.workspace.write(".env", "");
  std::vector<Strings> asked;
  rig.guard = PermissionGuard{PermissionMode::standard,
                              [&](const ApprovalRequest& request) -> Task<Approval> {
                                asked.push_back(request.rules);
                                co_return Approval::allow_always();
                              },
                              {.ask = {"Bash(git tag *)"}}};
  for (const char* text :
       {"touch a && git init -q", "touch b", "rm a", "rm b", "git tag x", "git tag y",
        "git tag z; rmdir c", "cat .env", "cat .env", "head .env", "$X"})
    rig.run_command(text);
  CHECK(asked == std::vector<Strings>{{"Bash(touch *)", "Bash(git init *)"},
                                      {"Bash(rm a)"},
                                      {"Bash(rm b)"},
                                      {"Bash(git tag *)"},
                                      {"Bash(rmdir c)"},
                                      {"Bash(cat .env)"},
                                      {"Bash(head .env)"},
                                      {}});
}

TEST_CASE("an approver gets the diff of an edit") {
  CallRig rig;
  std::string diff;
  rig.guard = PermissionGuard{PermissionMode::standard,
                              [&](const ApprovalRequest& request) -> Task<Approval> {
                                diff = request.diff;
                                co_return Approval::deny();
                              }};
  rig.workspace.write("a", "x\n1\n2\n3\n4\n5\n6\n7\nx\n");
  rig.call("patch_file",
           {{"path", "a"}, {"old_string", "x"}, {"new_string", "y"}, {"replace_all", true}});
  CHECK(diff == "@@ -1,4 +1,4 @@\n-x\n+y\n 1\n 2\n 3\n@@ -6,4 +6,4 @@\n 5\n 6\n 7\n-x\n+y\n");
  rig.call("write_file", {{"path", "b"}, {"content", "new\n"}});
  CHECK(diff == "@@ -0,0 +1,1 @@\n+new\n");
}

}  // namespace tenter::test
