#include <list>

#include "sqlite/database.hpp"
#include "support/program.hpp"
#include "support/test_server.hpp"

namespace tenter::test {
namespace {

struct Recorded : Cli {
  Recorded() {
    workspace.write(".tenter/settings.json",
                    R"({"protect": [{"path": "locked"}], "auditLog": "../audit.jsonl"})");
    REQUIRE(run_script(script_of({write_call("a.txt", "one\n"), write_call("locked"),
                                  command_call("echo two >>a.txt; printf '\\033[2J'; exit 1"),
                                  write_call("b.txt")}),
                       {bypass[0], bypass[1], "--trust"})
                .code == 0);
    id = latest();
  }

  [[nodiscard]] Strings steps(Strings filter) const {
    filter.insert(filter.begin(), {"audit", "--json"});
    const Finished run = tenter(filter);
    REQUIRE(run.code == 0);
    return texts_at(json_lines(run.out), "step");
  }

  std::string id;
};

}  // namespace

TEST_CASE("the timeline shows who decided and never a raw control character") {
  const Recorded session;
  for (const Strings& command : {Strings{"audit"}, Strings{"audit", "--full"}}) {
    CHECK_THAT(session.tenter(command).out, has("decided by protect_paths") &&
                                                has("protect_paths: skip") && has("\\x1b[2J") &&
                                                has("changed  a.txt") && !has("\x1b"));
  }
}

TEST_CASE("the audit filters by tool and outcome and path and time") {
  const Recorded session;
  CHECK(session.steps({}) == Strings{"1", "2", "3", "4"});
  CHECK(session.steps({"--tool", "Bash"}) == Strings{"3"});
  CHECK(session.steps({"--outcome", "Skipped"}) == Strings{"2"});
  CHECK(session.steps({"--path", "a.txt"}) == Strings{"1", "3"});
  CHECK(session.steps({"--since", "1h", "--step", "4"}) == Strings{"4"});
  CHECK(session.steps({"--until", "2001-02-03 04:05+08:00"}).empty());
  const std::string third =
      text_at(json_lines(session.tenter({"audit", "--json"}).out).at(2), "timestamp");
  CHECK(session.steps({"--since", third, "--until", third}) == Strings{"3"});
  for (const Strings& wrong : {Strings{"audit", "--since", "2026-02-30"},
                               {"audit", "--outcome", "fine"},
                               {"audit", "nobody"},
                               {"diff", "--step", "9"},
                               {"undo", session.id, "--redo"},
                               {"run", "--resume", ""}}) {
    CHECK(session.tenter(wrong).code == 2);
  }
}

TEST_CASE("verify gives the head and exits 1 on a changed record") {
  const Recorded session;
  const json::object intact = session.tenter({"audit", "--verify", "--json"}).object();
  CHECK(text_at(intact, "head").size() == 64);
  CHECK_THAT(session.tenter({"audit", "--verify"}).out, has(text_at(intact, "head")));

  Database{session.state() / "journal.db"}.run(
      "UPDATE records SET body = replace(body, 'a.txt', 'z.txt')");
  const Finished damaged = session.tenter({"audit", "--verify"});
  CHECK(damaged.code == 1);
  CHECK_THAT(damaged.out, has("record 6 of") && has("changed"));
  CHECK(session.tenter({"run", "--resume", session.id}).code == 1);
}

TEST_CASE("diff gives a patch that applies and undo spares the audit log") {
  const Recorded session;
  CHECK_THAT(session.tenter({"diff", session.id, "--step", "3"}).out,
             has(" one\n+two\n") && !has("b.txt"));
  session.home.write("all.patch", session.tenter({"diff", session.id}).out);

  CHECK(session.tenter({"undo", session.id}).out == "removed     a.txt\nremoved     b.txt\n");
  CHECK(json_lines(session.workspace.read("audit.jsonl")).size() == 4);
  shell(session.workspace.root(), "git apply " + (session.home / "all.patch").string());
  CHECK(session.workspace.read("a.txt") == "one\ntwo\n");
}

TEST_CASE("a completed session prints its result and a resumed model hears of an undo") {
  const Recorded session;
  session.tenter({"undo", session.id, "--to-step", "4"});
  const Strings elsewhere{TENTER_PROGRAM, "run", "--resume", session.id, "--output", "json"};
  const json::object stored = Program{elsewhere, session.options}.finish().object();
  CHECK(stored.at("text") == "Done.");
  CHECK(stored.at("steps") == 5);

  const TestServer server{in_turn({text_reply("Again.")})};
  CHECK(session
            .tenter({"run", "--resume", session.id, "More.", "--model", "openai:m", "--base-url",
                     server.url(), "--max-steps", "1"})
            .out == "Again.\n");
  const json::array messages = server.requests().at(0).parsed().at("messages").as_array();
  CHECK(messages.size() == 12);
  CHECK_THAT(text_at(messages.back().as_object(), "content"),
             has("undid") && has("removed b.txt") && has("More."));
}

TEST_CASE("the state is for its owner alone and a deletion is recorded and frees it") {
  const Recorded session;
  CHECK(shell(session.state(), "find . -perm /077").empty());
  CHECK(session.tenter({"sessions", "--delete-before", "1d"}).out.empty());
  CHECK(session.tenter({"sessions", "--delete", session.id}).code == 0);

  CHECK(session.tenter({"sessions", "--json"}).out.empty());
  CHECK(json_lines(session.tenter({"sessions", "--json", "--include-deleted"}).out)
            .at(0)
            .at("status") == "deleted");
  CHECK_THAT(session.tenter({"audit", session.id, "--verify"}).out, has("deleted on"));
  CHECK(shell(session.state(), "grep -rl -e a.txt -e 'Do the task' . || true; find . -name objects")
            .empty());
  CHECK_THAT(session.tenter({"run", "--resume", session.id}).err, has("deleted"));
}

TEST_CASE("a deletion that is cut short leaves no snapshots of what it has deleted") {
  const Recorded session;
  shell(session.state(), "touch history; mkdir -p history-owners/" + session.id + "/in-the-way");
  CHECK(session.tenter({"sessions", "--delete", session.id}).code != 0);
  CHECK(session.tenter({"sessions", "--json"}).out.empty());
  CHECK(shell(session.state(), "grep -rl a.txt snapshots || true").empty());
}

TEST_CASE("processes share a new journal and take turns at writing") {
  const Cli cli;
  const Strings command = cli.scripted(
      script_of({command_call("echo begin >>log; sleep 0.02; echo end >>log")}), bypass);
  std::list<Program> programs;
  for (int i = 0; i < 8; ++i) programs.emplace_back(command, cli.options);
  for (Program& program : programs) CHECK(program.finish().code == 0);

  CHECK(cli.workspace.read("log") == repeat("begin\nend\n", 8));
  CHECK(texts_at(json_lines(cli.tenter({"sessions", "--json"}).out), "status") ==
        Strings(8, "completed"));
  CHECK_THAT(cli.tenter({"sessions", "--limit", "7"}).err, has("--limit"));
}

TEST_CASE("only trusted settings turn snapshots off") {
  const Cli cli;
  cli.workspace.write(".tenter/settings.json", R"({"snapshots": false})");
  const bool trusted = GENERATE(true, false);
  cli.run_script(script_of({write_call("a")}),
                 trusted ? Strings{bypass[0], bypass[1], "--trust"} : bypass);
  const Finished undo = cli.tenter({"undo", cli.latest()});
  CHECK(cli.workspace.contains("a") == trusted);
  CHECK(undo.code == (trusted ? 1 : 0));
}

}  // namespace tenter::test
