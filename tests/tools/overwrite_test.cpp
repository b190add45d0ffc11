#include <random>

#include "files/replacement.hpp"
#include "support/guard_rig.hpp"
#include "support/served.hpp"

namespace tenter::test {
namespace {

const std::string bom = "\xEF\xBB\xBF";

/// A session that has read `a.txt`, and is read back from its journal before each call.
struct OverwriteRig : CallRig {
  OverwriteRig() {
    state = AgentState{"Do the task.", {.journal = journal}};
    workspace.write("a.txt", "one\ntwo\n");
    use("read_file", {{"path", "a.txt"}});
  }

  void resume() {
    const std::string id = state.session_id();
    state = AgentState{""};
    state = loop.run(AgentState::resume(journal, id));
  }

  std::string use(const std::string& tool, const json::object& args) {
    std::string result = call(tool, args);
    resume();
    return result;
  }

  std::string overwrite(const std::string& path = "a.txt") {
    return use("write_file", {{"path", path}, {"content", "mine\n"}});
  }

  void user_saves(const std::string& path = "a.txt") const {
    workspace.write(path, workspace.read(path) + "saved\n");
  }

  Scratch folder;
  Journal journal = Journal::sqlite(folder / "journal.db");
};

}  // namespace

TEST_CASE("a write keeps the BOM and the line ends of the file that it replaces") {
  const auto [before, text, after] = GENERATE(table<std::string, std::string, std::string>({
      {bom + "one\r\ntwo\r\n", "one\n2\n", bom + "one\r\n2\r\n"},
      {bom + "one\r\n", bom + "one\r\n2\n3", bom + "one\r\n2\r\n3"},
      {bom + "one\n", "1\n", bom + "1\n"},
      {"a\nb\r\nc\nd", "a\nb\nx\nd\n", "a\nb\r\nx\nd\n"},
      {"a\n", "a\r\n", "a\r\n"},
      {"a\r\n", "", ""},
  }));
  Rig rig;
  rig.workspace.write("f", before);
  std::string shown;
  rig.guard = PermissionGuard{PermissionMode::standard,
                              [&](const ApprovalRequest& request) -> Task<Approval> {
                                shown = request.edit.value().after;
                                co_return Approval::allow();
                              }};
  rig.model.calls("write_file", {{"path", "f"}, {"content", text}}).says("Done.");
  rig.run();
  CHECK(rig.workspace.read("f") == after);
  CHECK(shown == after);
}

TEST_CASE("a write keeps the bytes that are not UTF-8 or is refused") {
  ToolRig rig;
  const std::string before = "// caf\xE9\nx = 1\n";
  rig.workspace.write("f", before);
  const auto write = [&](const std::string& text) {
    return rig.call("write_file", {{"path", "f"}, {"content", text}}).text;
  };
  CHECK_THAT(write("x = 1\n  // caf\uFFFD\n"), has("Line 2") && has("patch_file"));
  CHECK(rig.workspace.read("f") == before);
  write("x = 2\n// caf\uFFFD\n");
  CHECK(rig.workspace.read("f") == "x = 2\n// caf\xE9\n");
  CHECK_THAT(write("// café\n"), has("was not UTF-8"));

  CHECK_THROWS_WITH(replacement_for("\xE9\n\xE8\n", "\uFFFD\n"), has("Line 1"));
  CHECK(replacement_for("\uFFFD\r\n", "a \uFFFD\n").content == "a \uFFFD\r\n");
}

TEST_CASE("writing back what was shown changes no byte") {
  std::minstd_rand random{1};  // NOLINT(bugprone-random-generator-seed): repeatable
  const Strings parts{"a", "b", "\n", "\r\n", "\xE9", "\xE8", "é", "\uFFFD"};
  for (int round = 0; round < 500; ++round) {
    std::string text = "a";
    for (int i = 0; i < 12; ++i) text += parts[random() % parts.size()];
    const std::string before = (round % 2 == 0 ? bom : "") + text;
    std::string shown = to_utf8(text);
    REQUIRE(replacement_for(before, shown).content == before);
    std::erase(shown, '\r');
    REQUIRE(replacement_for(before, shown).content == before);
  }
}

TEST_CASE("a write is refused until the model has read what the user saved") {
  OverwriteRig rig;
  rig.user_saves();
  SECTION("at once") {}
  SECTION("after a command") {
    rig.use("run_command", command("sh -c 'make --version'; sed -i s/one/1/ a.txt"));
  }
  SECTION("after one command has put it aside and another has brought it back") {
    rig.use("run_command", command("cp a.txt aside; printf 'one\\ntwo\\n' >a.txt"));
    rig.use("run_command", command("cp aside a.txt"));
  }
  SECTION("after a patch of another line") {
    CHECK_THAT(
        rig.use("patch_file", {{"path", "a.txt"}, {"old_string", "one"}, {"new_string", "1"}}),
        has("Patched"));
  }
  SECTION("after reading other lines") {
    rig.use("read_file", {{"path", "a.txt"}, {"limit", 1}});
    rig.use("run_command", command("head -1 a.txt; cat a.txt >/dev/null"));
    CHECK_THAT(rig.overwrite(), has("from offset 2"));
  }
  CHECK_THAT(rig.overwrite(), has("has changed since"));
  CHECK_THAT(rig.workspace.read("a.txt"), has("saved"));

  rig.use("read_file", {{"path", "a.txt"}, {"limit", 1}});
  rig.use("read_file", {{"path", "./a.txt"}, {"offset", 2}});
  CHECK_THAT(rig.overwrite(), has("Replaced"));
}

TEST_CASE("an unseen save follows its file to a new name, until that is shown in full") {
  OverwriteRig rig;
  rig.user_saves();
  rig.use("run_command", command("mv a.txt b.txt"));
  CHECK_THAT(rig.overwrite("b.txt"), has("has changed since"));
  rig.use("run_command", command("cat -n b.txt"));
  CHECK_THAT(rig.overwrite("b.txt"), has("Replaced"));
}

TEST_CASE("a read does not excuse a write of the same reply") {
  OverwriteRig rig;
  rig.user_saves();
  rig.model.calls("read_file", {{"path", "a.txt"}})
      .and_calls("write_file", {{"path", "a.txt"}, {"content", "mine\n"}})
      .says("Done.");
  rig.state.add_prompt("Go on.");
  rig.run();
  CHECK_THAT(rig.results().back(), has("has changed since"));
  CHECK_THAT(rig.overwrite(), has("Replaced"));
}

TEST_CASE("a file counts as seen however the model came to know it") {
  OverwriteRig rig;
  SECTION("by cat") {
    rig.workspace.write("b", "b\n");
    rig.use("run_command", command("cat b"));
  }
  SECTION("by writing it") {
    rig.overwrite("b");
  }
  SECTION("by finding it missing") {
    rig.use("read_file", {{"path", "b"}});
  }
  rig.workspace.write("b", "saved\n");
  CHECK_THAT(rig.overwrite("b"), has("has changed since"));
  rig.use("run_command", command("cat b"));
  CHECK_THAT(rig.overwrite("b"), has("Replaced"));
}

TEST_CASE("what the session changed itself or has never seen can be written") {
  OverwriteRig rig;
  rig.hooks.register_hook(auto_format_hook({{"*", {"sh", "-c", "echo tidy >>$0"}}}));
  rig.workspace.write("edit.sh", "echo script >>a.txt");
  for (const char* code : {"echo 3 >>a.txt", "sh edit.sh", "cp edit.sh b; mv b a.txt"}) {
    rig.use("run_command", command(code));
    CHECK_THAT(rig.overwrite(), has("Replaced"));
  }
  rig.use("patch_file", {{"path", "a.txt"}, {"old_string", "mine"}, {"new_string", "1"}});
  rig.workspace.write("a.txt", rig.workspace.read("a.txt"));
  CHECK_THAT(rig.overwrite(), has("Replaced"));
  CHECK_THAT(rig.overwrite("edit.sh"), has("Replaced"));
}

TEST_CASE("a save during a command that cannot have made it is not the command's own") {
  OverwriteRig rig;
  rig.hooks.register_hook(after_tool("user", [&](const AfterToolContext& call) {
    if (call.tool() == "run_command") rig.user_saves();
  }));
  rig.use("run_command", command("sleep 0; touch b"));
  CHECK_THAT(rig.overwrite(), has("has changed since"));
}

TEST_CASE("a save while an approval waits is not overwritten") {
  OverwriteRig rig;
  rig.workspace.write("unread.txt", "one\n");
  const std::string path = GENERATE("a.txt", "unread.txt", "new.txt");
  rig.guard = PermissionGuard{
      PermissionMode::standard,
      [](const ApprovalRequest&) -> Task<Approval> { co_return Approval::defer(); }};
  rig.overwrite(path);
  rig.workspace.write(path, "saved\n");
  rig.state.answer(rig.state.pending_approvals().at(0).call_id, Approval::allow());
  rig.run();
  CHECK_THAT(rig.results().back(), has("has changed since"));
  CHECK(rig.workspace.read(path) == "saved\n");
}

TEST_CASE("a server does not overwrite a save that is made while an approval waits") {
  Served served;
  served.key = served.add_key("a", "ann", "use,approve");
  served.workspace.write("a/work/a.txt", "one\n");
  served.start_scripted(script_of({write_call("a.txt")}));
  const std::string id = served.create();
  served.send(id);
  served.await_status(id, "waiting");

  served.workspace.write("a/work/a.txt", "saved\n");
  const auto stream = served.watch(id);
  served.ask("POST /v1/approvals/" + text_at(served.ask("GET /v1/approvals").data().at(0), "id"),
             R"({"decision": "allow"})");
  CHECK_THAT(text_at(stream->events_until("tool_finished").back(), "result"),
             has("has changed since"));
  CHECK(served.workspace.read("a/work/a.txt") == "saved\n");
}

}  // namespace tenter::test
