#include <csignal>

#include "support/api_streams.hpp"
#include "support/desk.hpp"

namespace tenter::test {
namespace {

std::string patch(const char* from, const char* to) {
  return call_reply(
      "patch_file",
      json::serialize(json::object{{"path", "a.txt"}, {"old_string", from}, {"new_string", to}}));
}

}  // namespace

TEST_CASE("the editor takes Chinese, edits, pastes and history") {
  Desk desk{in_turn({text_reply("好的。")})};
  desk.start();
  const auto sent = [&](const std::string& keys) {
    desk.enter(keys, "completed after");
    return desk.last_prompt();
  };
  CHECK(sent("你好吗\x7f世界\x01请\r") == "请你好世界");
  CHECK(sent("See \x1b[200~一\r\n\ttwo\rthree\x1b[201~!\r") == "See 一\n\ttwo\nthree!");
  CHECK(sent("a\\\rb\x1b\rc\r") == "a\nb\nc");
  const std::string log = repeat("a line of a log\n", 600) + "end";
  CHECK(sent("\x1b[200~" + log + "\x1b[201~\r") == log);
  CHECK_THAT(desk.leave().out,
             has("[paste 1: 601 lines]") && has("好的。") && has("110 tokens; 440 so far"));

  desk.start({"--continue"});
  CHECK(sent("\x1b[A\x1b[A\x1b[A\r") == "请你好世界");
  CHECK_THAT(desk.server.requests().back().body, has("a line of a log"));
  CHECK(desk.leave().code == 0);
  CHECK(fs::status(desk.state() / "history").permissions() ==
        (fs::perms::owner_read | fs::perms::owner_write));
}

TEST_CASE("Ctrl-C stops a reply, a command, a question or a line, but not the session") {
  std::string waits;
  Desk desk{[&](const Request& request, Peer& peer) {
    if (request.number == 0) {
      peer.begin_stream();
      return peer.send_chunk(delta_event({{"content", "Half\x1b[2J\n"}}));
    }
    peer.stream(request.number < 3
                    ? call_reply("run_command", json::serialize(json::object{{"command", waits}}))
                    : text_reply("Fine."));
  }};
  waits = desk.in_shared("echo >ready; sleep 600");
  desk.start(desk.sharing());
  desk.enter("One.\r", "Half\\x1b[2J");
  desk.program->expect("Waiting for the model");
  desk.program->type("\x03");
  desk.program->expect("cancelled after");

  desk.enter("Two.\r", "Allow?");
  desk.program->type("\x03");
  desk.program->expect("cancelled after");

  desk.enter("Three.\r", "Allow?");
  desk.program->type("y\r");
  await_file(desk.shared / "ready");
  desk.program->type("\x03");
  desk.program->expect("cancelled after");

  desk.enter("never sent", "never sent");
  desk.program->type("\x03");
  desk.enter("Four.\r", "Fine.");
  CHECK_THAT(desk.server.requests().back().body,
             has("One.") && has("Three.") && !has("never sent"));
  desk.program->expect("\x1b[?2004h");
  desk.program->signal(SIGTERM);
  const Finished ended = desk.program->finish();
  CHECK(ended.code == 130);
  CHECK(ended.out.rfind("\x1b[?2004l") > ended.out.rfind("\x1b[?2004h"));
}

TEST_CASE("the commands show, undo and compact a session's work") {
  Desk desk{in_turn({patch("one", "two"), text_reply("Done."), patch("two", "three"),
                     text_reply("Done."), text_reply("GIST"), text_reply("Done.")})};
  desk.workspace.write("a.txt", "one\n");
  desk.start({"--permission-mode", "acceptEdits"});
  desk.enter("/diff\r", "Nothing has happened");
  desk.enter("/help\r", "/compact");
  desk.enter("/nope\r", "neither a command nor a skill");
  desk.enter("/hooks\r", "risk_guard");
  desk.enter("First.\r", "\x1b[32m+two");
  desk.enter("Second.\r", "\x1b[31m-two");
  desk.enter("/diff\r", "\x1b[32m+three");
  desk.enter("/audit\r", "decided by mode:acceptEdits");
  for (const auto& [command, content] :
       {std::pair{"/undo\r", "two\n"}, {"/undo\r", "one\n"}, {"/undo redo\r", "two\n"}}) {
    desk.enter(command, "restored");
    CHECK(desk.workspace.read("a.txt") == content);
  }
  desk.enter("/undo x\r", "not a step's number");
  desk.enter("/compact Keep the names.\r", "with a summary");
  CHECK_THAT(desk.last_prompt(), has("Keep the names."));

  desk.enter("/model anthropic:other\r", "no API key");
  desk.enter("/model openai:other\r", "The model is openai:other");
  desk.workspace.write(".agents/skills/late/SKILL.md", "---\ndescription: Late.\n---\nLATE BODY");
  desk.enter("/late go\r", "completed after");
  CHECK_THAT(desk.server.requests().back().body,
             has(R"("model":"other")") && has("GIST") && has("LATE BODY") && has("undid"));
  desk.enter("/new\r", "tenter --resume");
  desk.enter("/etc/hosts is wrong.\r", "completed after");
  CHECK_THAT(desk.server.requests().back().body, !has("GIST"));
  desk.enter("/EXIT\r", "");
  CHECK(desk.program->finish().code == 0);
}

TEST_CASE("what is typed during a run answers no question, and a paste stays one prompt") {
  std::atomic<std::size_t> typed = 0;
  Desk desk{[&](const Request& request, Peer& peer) {
    while (typed <= request.number) std::this_thread::sleep_for(1ms);
    peer.stream(request.number == 0 ? call_reply("run_command", R"({"command":"touch made"})")
                                    : text_reply("Fine."));
  }};
  desk.start();
  desk.enter("One.\r", "Waiting for the model");
  desk.program->type("y\r");
  desk.program->expect("y\r\n");
  ++typed;
  desk.program->expect("Allow?");
  desk.program->type("n\r");
  desk.program->expect("Waiting for the model");
  desk.program->type("\x1b[200~a\rb\x1b[201~\r");
  typed = 9;
  desk.program->expect("completed after");
  desk.program->expect("completed after");
  CHECK(desk.last_prompt() == "a\nb");
  CHECK_FALSE(desk.workspace.contains("made"));
  const std::string screen = desk.leave().out;
  CHECK(screen.find("\x1b[?2004l") > screen.rfind("\x1b[?2004h"));
}

TEST_CASE("check finds no change in a grant, a refusal or the user's own command") {
  const std::string touch = call_reply("run_command", R"({"command": "touch a"})");
  const std::string remove = call_reply("run_command", R"({"command": "rm a"})");
  Desk desk{in_turn({touch, touch, remove, text_reply("Done.")})};
  desk.start();
  desk.enter("!touch typed; echo $((6 * 7))0\r", "420");
  desk.enter("Go.\r", "Allow?");
  desk.program->type("a\r");
  desk.program->expect("Allow?");
  desk.program->type("n\r");
  desk.program->expect(" after ");
  desk.leave();

  // With another rule, no decision can be taken from the journal.
  desk.workspace.write(".tenter/settings.json", R"j({"permissions": {"deny": ["Bash(date)"]}})j");
  desk.options.terminal = false;
  const Finished checked = desk.tenter({"check", "--all"});
  CHECK(texts_at(json_lines(checked.out), "decision") == Strings{"allow", "ask", "allow", "ask"});
  CHECK_THAT(checked.err, has("0 of 4 calls"));
}

TEST_CASE("a header and a URL stay with their provider when the model changes") {
  Desk desk{any_api()};
  const TestServer other{any_api()};
  desk.options.terminal = false;
  desk.options.input = fmt::format(
      "/model anthropic:a {0}\nOne.\n/model openai:b\nTwo.\n/model openai:c {0}\nThree.\n",
      other.url());
  desk.start({"--header", "X-Key: hidden"});
  CHECK(desk.program->finish().code == 0);
  CHECK_THAT(desk.server.requests().at(0).head, has("hidden"));
  CHECK_THAT(other.requests().back().body, has("Three."));
  for (const Request& request : other.requests()) CHECK_THAT(request.head, !has("hidden"));
}

TEST_CASE("NO_COLOR leaves out colour, and a pipe every escape") {
  Desk desk{any_api()};
  desk.options.environment.emplace_back("NO_COLOR=1");
  desk.start();
  desk.enter("Go.\r", "● list_files   ok");
  CHECK_THAT(desk.leave().out, !has("\x1b[0m"));

  desk.options.terminal = false;
  desk.options.input = "\xEF\xBB\xBFOne.\r\n\r\n/model anthropic:m " + desk.server.url() +
                       "\r\nTwo.\n/nope\nThree.\n";
  desk.start();
  const Finished run = desk.program->finish();
  CHECK(run.code == 2);
  CHECK(run.out == "Done.\nThe model is anthropic:m.\nDone.\n");
  CHECK_THAT(run.err, !has("\x1b"));
  CHECK_THAT(desk.server.requests().back().body,
             has(R"("text":"One.")") && has(R"("text":"Two.")"));
}

TEST_CASE("mistakes in starting a session exit 2") {
  const Cli cli;
  CHECK_THAT(cli.tenter({}).err, has("no model is chosen"));
  CHECK_THAT(cli.tenter({"--continue"}).err, has("has no session"));
  CHECK_THAT(cli.tenter({"--trust", "sessions"}).err, has("--trust stands before the command"));
  CHECK(cli.tenter({"sesions"}).code == 2);
}

}  // namespace tenter::test
