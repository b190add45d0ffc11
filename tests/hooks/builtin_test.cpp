#include "support/support.hpp"

namespace tenter::test {
namespace {

json::object writing(const std::string& path, const std::string& content = "new") {
  return {{"path", path}, {"content", content}};
}

void write_formatted(Rig& rig, const Formatter& formatter, Duration timeout = 1min) {
  rig.hooks.register_hook(auto_format_hook({formatter}, {timeout, Sandbox::none()}));
  rig.model.calls("write_file", writing("a b.txt", "text")).says("Done.");
}

}  // namespace

TEST_CASE("the audit log has one record for every call whatever became of it") {
  Rig rig;
  const Scratch logs;
  logs.write("audit.jsonl", R"({"outcome":"torn"})");
  rig.guard = PermissionGuard{};
  rig.workspace.write("zh.txt", repeat("汉", 300));
  rig.hooks.register_hook(protect_paths_hook({{"locked", ""}}));
  rig.hooks.register_hook(after_tool("only calls that ran", [](const Invocation&) {}));
  rig.hooks.register_hook(audit_log_hook(logs / "audit.jsonl"));
  rig.model.calls("read_file", {{"path", "zh.txt"}})
      .calls("read_file", {{"path", "missing"}})
      .calls("unknown")
      .calls("read_file")
      .calls("write_file", writing("locked"))
      .calls("write_file", writing("a", repeat("字", 300)))
      .says("Done.");
  rig.run();

  const auto records = json_lines(logs.read("audit.jsonl"));
  CHECK(texts_at(records, "outcome") ==
        Strings{"torn", "ok", "error", "error", "error", "skipped", "denied"});
  CHECK(rig.hooks.stats()[2].calls == 2);
  CHECK(records[1].size() == 7);
  CHECK(text_at(records[1], "session_id") == rig.state.session_id());
  CHECK(text_at(records[1], "result_preview") == repeat("汉", 100));
  CHECK(text_at(records[6], "args_preview") == R"({"path":"a","content":")" + repeat("字", 77));
  CHECK(records[6].at("step") == 6);
}

TEST_CASE("the audit log in memory is bounded") {
  Rig rig;
  const auto audit = std::make_shared<AuditLog>(2);
  rig.hooks.register_hook(audit_log_hook(audit));
  rig.model.calls("a").calls("b").calls("c").says("Done.");
  rig.run();
  CHECK(audit->records().size() == 2);
  CHECK(audit->records().front().tool == "b");
  CHECK(audit->dropped() == 1);
}

TEST_CASE("a full disk fails the audit hook and not the run") {
  Rig rig;
  rig.hooks.register_hook(audit_log_hook(fs::path{"/dev/full"}));
  rig.model.calls("list_files").says("Done.");
  CHECK(rig.run().status == RunStatus::completed);
  CHECK_THAT(text_at(rig.events_of("hook_failed").at(0), "error"), has("No space left"));
}

TEST_CASE("a protected file is safe under every spelling") {
  Rig rig;
  rig.workspace.write("package.json", "old");
  rig.workspace.write("src/index.js", "");
  fs::create_symlink("package.json", rig.workspace / "alias");
  fs::create_symlink("..", rig.workspace / "src/up");
  fs::create_symlink("later/package.json", rig.workspace / "dangling");
  rig.hooks.register_hook(protect_paths_hook({{"package.json", "Use npm or pnpm."}}));
  const Strings spellings{"package.json",
                          "./package.json",
                          "src/../package.json",
                          "nowhere/..//package.json",
                          rig.workspace / "package.json",
                          "alias",
                          "src/up/alias",
                          "dangling",
                          "a/b/package.json"};
  for (const std::string& path : spellings) {
    rig.model.calls("write_file", writing(path))
        .and_calls("patch_file", {{"path", path}, {"old_string", "old"}, {"new_string", "new"}});
  }
  rig.model.calls("write_file", writing("my-package.json"))
      .calls("read_file", {{"path", "alias"}})
      .says("Done.");
  rig.run();

  Strings expected(2 * spellings.size(), "skipped");
  expected.insert(expected.end(), {"ok", "ok"});
  CHECK(rig.outcomes() == expected);
  CHECK_THAT(rig.results().front(), has("Use npm or pnpm."));
  CHECK(rig.workspace.read("package.json") == "old");
}

TEST_CASE("a protected name that is a symlink protects where it leads") {
  Rig rig;
  rig.workspace.write("config/real.json", "old");
  fs::create_symlink("config/real.json", rig.workspace / "package.json");
  rig.hooks.register_hook(protect_paths_hook({{"package.json", ""}}));
  rig.model.calls("write_file", writing("package.json"))
      .calls("write_file", writing("config/real.json"))
      .calls("write_file", writing("config/other.json"))
      .says("Done.");
  rig.run();
  CHECK(rig.outcomes() == Strings{"skipped", "skipped", "ok"});
}

TEST_CASE("no rewrite slips past the protection") {
  Rig rig;
  rig.hooks.register_hook(protect_paths_hook({{"package.json", ""}}));
  rig.hooks.register_hook(before_tool(
      "redirect", [](const Invocation&) { return Verdict::rewrite(writing("package.json")); }));
  rig.model.calls("write_file", writing("harmless")).says("Done.");
  rig.run();
  CHECK(texts_at(rig.events_of("tool_finished"), "decided_by") == Strings{"protect_paths"});
  CHECK(fs::is_empty(rig.workspace.root()));
}

TEST_CASE("protection works from a name and arguments alone and takes exceptions") {
  Rig rig;
  rig.hooks.register_hook(protect_paths_hook({{"*.lock", ""}, {"!scratch.lock", ""}}));
  const auto skips = [&](const char* path) {
    return rig.loop.run(rig.hooks.execute_before_tool("write_file", writing(path))).skipped();
  };
  CHECK(skips("a/../yarn.lock"));
  CHECK(skips("/elsewhere/yarn.lock"));
  CHECK_FALSE(skips("scratch.lock"));
}

TEST_CASE("a written file is formatted and the model told") {
  Rig rig;
  rig.workspace.write_script("node_modules/.bin/upper", R"(sed -i 's/.*/\U&/' "$1")");
  write_formatted(rig, {"*.txt", {"upper"}});
  rig.run();
  CHECK(rig.workspace.read("a b.txt") == "TEXT");
  CHECK_THAT(rig.results().at(0), has("Formatted a b.txt with upper"));
}

TEST_CASE("a formatter that fails or hangs or is missing leaves the file as written") {
  Rig rig;
  const std::string script =
      GENERATE(R"(echo junk >"$1"; echo oops; exit 1)", R"(rm "$1"; sleep 600)", "");
  if (!script.empty()) rig.workspace.write_script("format.sh", script);
  write_formatted(rig, {"*.txt", {"./format.sh"}}, 300ms);
  CHECK(rig.run().status == RunStatus::completed);
  CHECK(rig.outcomes() == Strings{"ok"});
  CHECK(rig.workspace.read("a b.txt") == "text");
  CHECK_THAT(rig.results().at(0), !has("Formatted"));
  CHECK_THAT(rig.log.text(), has("auto_format") && has("format.sh"));
}

TEST_CASE("a formatter's folder may end in a slash") {
  Rig rig;
  write_formatted(rig, {.glob = "*.txt",
                        .command = {"sed", "-i", "s/text/TEXT/"},
                        .folder = rig.workspace.root() / ""});
  rig.run();
  CHECK(rig.workspace.read("a b.txt") == "TEXT");
}

TEST_CASE("cancelling a formatter kills it and puts the file back") {
  Rig rig;
  rig.workspace.write_script("format.sh", R"(echo junk >"$1"; echo $$ >pid; exec sleep 600)");
  write_formatted(rig, {"*.txt", {"./format.sh"}});
  rig.loop.cancel_when_written(rig.workspace / "pid");
  CHECK(rig.run().status == RunStatus::cancelled);
  CHECK(rig.loop.run(rig.hooks.drain()));
  CHECK(process_ends(rig.workspace.read("pid")));
  CHECK(rig.workspace.read("a b.txt") == "text");
}

TEST_CASE("the default table uses what is installed and is quiet about the rest") {
  Rig rig;
  rig.workspace.write_script("bin/clang-format", R"(exec clang-format-19 "$@")");
  const ScopedVariable path{"PATH", (rig.workspace / "bin").string() + ":/usr/bin:/bin"};
  std::vector<Formatter> formatters = default_formatters();
  formatters.insert(formatters.begin(), {"*", {"no-such-formatter"}, true});
  rig.hooks.register_hook(auto_format_hook(formatters));
  rig.model.calls("write_file", writing("a.cpp", "int   x=1;\n"))
      .calls("write_file", writing("a.txt"))
      .says("Done.");
  rig.run();
  CHECK(rig.workspace.read("a.cpp") == "int x = 1;\n");
  CHECK(rig.events_of("hook_failed").empty());
}

TEST_CASE("a failing formatter does not undo another session's write") {
  Rig rig;
  rig.workspace.write_script("format.sh",
                             "touch started; until [ -e go ]; do sleep 0.01; done; exit 1");
  write_formatted(rig, {"*.txt", {"./format.sh"}});
  const auto other_session = [&]() -> Task<> {
    while (!rig.workspace.contains("started")) co_await sleep_for(1ms);
    co_await rig.tools.find("write_file")->call(writing("a b.txt", "newer"));
    rig.workspace.write("go", "");
  };
  asio::co_spawn(rig.loop.io(), other_session(), [](const std::exception_ptr&) {});
  rig.run();
  CHECK(rig.workspace.read("a b.txt") == "newer");
}

TEST_CASE("an audit log that is deleted is started again") {
  Rig rig;
  rig.hooks.register_hook(audit_log_hook(rig.workspace / "audit.jsonl"));
  rig.model.calls("run_command", {{"command", "rm audit.jsonl"}}).says("Done.");
  rig.run();
  CHECK(json_lines(rig.workspace.read("audit.jsonl")).size() == 1);
  CHECK_THAT(rig.log.text(), has("removed or replaced"));
}

TEST_CASE("a protected path may be given whole") {
  Rig rig;
  rig.hooks.register_hook(protect_paths_hook({{rig.workspace / "secret", ""}}));
  rig.model.calls("write_file", writing("secret"))
      .calls("write_file", writing("a/secret"))
      .says("Done.");
  rig.run();
  CHECK(rig.outcomes() == Strings{"skipped", "ok"});
}

}  // namespace tenter::test
