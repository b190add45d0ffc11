#include <csignal>

#include "support/change_rig.hpp"
#include "support/test_server.hpp"

namespace tenter::test {
namespace {

/// Each step's calls. A command appends its id to a log, which so shows how often it ran.
const std::vector<Strings> plan{{"a", "read1", "read2", "b"}, {"c"}};

std::string reply_for(std::size_t step) {
  if (step >= plan.size()) return text_reply("Done.");
  json::array calls;
  for (const std::string& id : plan[step]) {
    const bool reads = id.starts_with("read");
    const json::object args =
        reads ? json::object{{"path", "kept"}} : json::object{{"command", "echo " + id + " >>log"}};
    calls.push_back(
        {{"index", calls.size()},
         {"id", id},
         {"function",
          {{"name", reads ? "read_file" : "run_command"}, {"arguments", json::serialize(args)}}}});
  }
  return delta_event({{"tool_calls", calls}}, "tool_calls");
}

/// Like the real API, it refuses a history in which a call lacks its one result.
void strict_model(const Request& request, Peer& peer) {
  const json::object body = request.parsed();
  std::deque<json::value> awaited;
  std::size_t step = 0;
  for (const json::value& message : body.at("messages").as_array()) {
    if (message.at("role") == "tool") {
      if (awaited.empty() || awaited.front() != message.at("tool_call_id"))
        return peer.respond(400, "a stray result");
      awaited.pop_front();
      continue;
    }
    if (!awaited.empty()) break;
    if (message.at("role") != "assistant") continue;
    ++step;
    if (const json::value* calls = message.as_object().if_contains("tool_calls")) {
      for (const json::value& call : calls->as_array()) awaited.push_back(call.at("id"));
    }
  }
  awaited.empty() ? peer.stream(reply_for(step)) : peer.respond(400, "a call has no result");
}

struct Crash : Cli {
  Crash() { workspace.write("kept", "kept"); }

  [[nodiscard]] Strings flags() const {
    return {"--model",           "openai:m",          "--base-url", server.url(),
            "--permission-mode", "bypassPermissions", "--output",   "json"};
  }

  [[nodiscard]] Finished run_with(Strings arguments) const {
    for (const std::string& flag : flags()) arguments.push_back(flag);
    return tenter(arguments);
  }

  /// Resumes, checks the crash promise, and gives the number of calls of unknown outcome.
  [[nodiscard]] std::size_t resume_and_check() const {
    if (tenter({"sessions", "--json"}).out.empty()) {
      CHECK_FALSE(workspace.contains("log"));
      return 0;
    }
    const std::string id = latest();
    const Finished resumed = run_with({"run", "--resume", id});
    INFO(resumed.err);
    REQUIRE(resumed.object().at("text") == "Done.");

    const auto calls = json_lines(tenter({"audit", id, "--json"}).out);
    REQUIRE(texts_at(calls, "call_id") == Strings{"a", "read1", "read2", "b", "c"});
    const std::string log = workspace.read("log");
    for (const json::object& call : calls) {
      const std::string name = text_at(call, "call_id");
      const auto runs = name.size() == 1 ? std::ranges::count(log, name[0]) : 1;
      CAPTURE(call, log);
      CHECK(((call.at("outcome") == "ok" && runs == 1) ||
             (call.at("outcome") == "unknown" && runs <= 1)));
    }
    CHECK(tenter({"audit", id, "--verify"}).code == 0);
    CHECK(tenter({"undo", id}).code == 0);
    CHECK(shell(workspace.root(), "ls -A") == "kept\n");

    const Strings outcomes = texts_at(calls, "outcome");
    const auto unknown = static_cast<std::size_t>(std::ranges::count(outcomes, "unknown"));
    if (unknown > 0) CHECK_THAT(server.requests().back().body, has("outcome is unknown"));
    return unknown;
  }

  TestServer server{strict_model};
};

}  // namespace

TEST_CASE("what the user writes after a crash is not undone with the interrupted call") {
  const Cli cli;
  cli.home.write(".config/tenter/settings.json", R"({"sandbox": {"mode": "off"}})");
  cli.workspace.write("mine", "old\n");
  Program run{cli.scripted(script_of({command_call("echo 1 >theirs; sleep 600")}),
                           {"--permission-mode", "bypassPermissions"}),
              cli.options};
  await_file(cli.workspace / "theirs");
  run.signal(SIGKILL);
  run.finish();
  // The lock is free once the time of the crash is on record; then the file clock must tick.
  shell(cli.state(),
        "flock snapshots/*.lock true; until touch now; [ now -nt snapshots/*.lock ]; do :; done");
  cli.workspace.write("mine", "new\n");
  cli.workspace.write("notes", "new\n");

  const Finished undo = cli.tenter({"undo", cli.latest()});
  CHECK_THAT(undo.out, has("removed     theirs") && has("mine: someone else may have changed it"));
  CHECK(shell(cli.workspace.root(), "cat *") == "new\nnew\n");
}

TEST_CASE("what a killed call wrote without an overlay is judged by the next run") {
  const Cli cli;
  cli.home.write(".config/tenter/settings.json",
                 R"({"sandbox": {"mode": "off"}, "protect": [{"path": "kept"}]})");
  cli.workspace.write("kept", "old\n");
  cli.workspace.write("work.sh", "echo new >kept; echo 1 >other; sleep 600");
  Program run{cli.scripted(script_of({command_call("sh work.sh")}),
                           {"--permission-mode", "bypassPermissions"}),
              cli.options};
  await_file(cli.workspace / "other");
  run.signal(SIGKILL);
  run.finish();
  const std::string crashed = cli.latest();
  if (GENERATE(false, true)) CHECK_THAT(cli.tenter({"diff", crashed}).out, has("+new"));

  const Finished next = cli.run_script(script_of({}));
  CHECK_THAT(next.err, has("Rolled back: ") && has("kept is protected"));
  CHECK(shell(cli.workspace.root(), "cat kept other") == "old\n1\n");
  CHECK_THAT(cli.tenter({"diff", crashed}).out, has("other") && !has("kept"));
}

TEST_CASE("nothing in the sandbox outlives a run that is killed") {
  if (!sandbox_works()) return;
  const Cli cli;
  const std::string wrapper = GENERATE("timeout 60", "setsid -w", "trap '' TERM HUP IO; set -m;");
  const std::string command = wrapper + " flock lock sh -c 'echo 1 >started; sleep 60'; true";
  Program run{cli.scripted(script_of({command_call(cli.in_shared(command))}),
                           cli.sharing({"--permission-mode", "bypassPermissions"})),
              cli.options};
  await_file(cli.shared / "started");
  run.signal(SIGKILL);
  run.finish();
  CHECK(shell(cli.shared.root(), "flock -w 20 lock echo free") == "free\n");
}

TEST_CASE("a run that is killed at any commit resumes and repeats nothing") {
  int edge = 1;
  std::size_t unknown = 0;
  for (;; ++edge) {
    CAPTURE(edge);
    const Crash crash;
    const int code = Program{{TENTER_CRASHING_RUN, crash.state(), crash.workspace.root(),
                              crash.server.url(), std::to_string(edge)}}
                         .finish()
                         .code;
    if (code == 0) break;
    REQUIRE(code == 128 + SIGKILL);
    unknown += crash.resume_and_check();
  }
  // Two edges for each of: the start, three replies, five intents, five results, and the end.
  CHECK(edge > 2 * 15);
  CHECK(unknown >= std::size_t{2} * 5);
}

TEST_CASE("a run that is killed while it applies changes leaves all of them or none") {
  if (!overlay_works()) return;
  const std::string setup =
      "mkdir -p d/e gone; echo 1 | tee a d/e/f gone/g becomes-folder; ln -s a link";
  const std::string command =
      "echo 2 >a; mv d moved; rm -r gone becomes-folder; mkdir -p becomes-folder new/x; "
      "echo 3 | tee becomes-folder/b new/x/y; ln -sf moved link; ln -s a gone";
  const TestServer server{[&](const Request& request, Peer& peer) {
    const bool has_run = request.body.find("tool_call_id") != std::string::npos;
    const json::object args{{"command", command}};
    peer.stream(has_run ? text_reply("Done.") : call_reply("run_command", json::serialize(args)));
  }};
  const auto tree = [](const Scratch& folder) {
    return shell(folder.root(), R"(find . -printf '%p %y %m %l\n' | sort; grep -r . | sort)");
  };
  const Scratch model;
  shell(model.root(), setup);
  const std::string none = tree(model);
  shell(model.root(), command);
  const std::string all = tree(model);

  int half_applied = 0;
  for (int point = 1, code = 1; code != 0; ++point) {
    CAPTURE(point);
    const Cli cli;
    shell(cli.workspace.root(), setup);
    code = Program{{TENTER_CRASHING_RUN, cli.state(), cli.workspace.root(), server.url(), "0",
                    std::to_string(point)}}
               .finish()
               .code;
    REQUIRE((code == 0 || code == 128 + SIGKILL));
    if (const std::string left = tree(cli.workspace); left != none && left != all) ++half_applied;
    REQUIRE(cli.run_script(script_of({})).code == 0);
    const std::string left = tree(cli.workspace);
    CHECK(left == (code == 0 || left == all ? all : none));
  }
  CHECK(half_applied > 5);
}

TEST_CASE("a run that is killed at seeded random moments resumes and repeats nothing") {
  const auto start = std::chrono::steady_clock::now();
  REQUIRE(Crash{}.run_with({"run", "Go."}).code == 0);
  const auto whole_run = std::chrono::steady_clock::now() - start;

  std::minstd_rand random{7};
  for (int round = 0; round < 25; ++round) {
    CAPTURE(round);
    const Crash crash;
    Strings command{TENTER_PROGRAM, "run", "Go.", "--workspace", crash.workspace.root()};
    for (const std::string& flag : crash.flags()) command.push_back(flag);
    Program program{command, crash.options};
    std::this_thread::sleep_for(whole_run * (random() % 1000) / 1000);
    program.signal(SIGKILL);
    program.finish();
    std::ignore = crash.resume_and_check();
  }
}

TEST_CASE("a live session cannot be taken and a dead one's commands do not reach the resumed run") {
  const Cli cli;
  // Only outside the sandbox can a process outlive Tenter.
  cli.home.write(".config/tenter/settings.json", R"({"sandbox": {"mode": "off"}})");
  const std::string script =
      script_of({command_call("setsid sleep 600 & echo $! >pid; wait"),
                 command_call("cut -d' ' -f3 /proc/$(cat pid)/stat >state; true")});
  Program first{cli.scripted(script, bypass), cli.options};
  const std::string pid = await_file(cli.workspace / "pid");
  const std::string id = cli.latest();
  const Strings resume{
      "run",     "--resume", id, "--model", "script:" + (cli.home / "script.json").string(),
      bypass[0], bypass[1]};

  CHECK_THAT(cli.tenter({"sessions"}).out, has("running"));
  for (const Strings& intruder :
       {resume, Strings{"undo", id}, Strings{"sessions", "--delete", id}}) {
    const Finished refused = cli.tenter(intruder);
    CHECK(refused.code == 1);
    CHECK_THAT(refused.err, has("in use"));
  }
  CHECK(cli.tenter({"audit", "--json"}).out.empty());

  first.signal(SIGKILL);
  first.finish();
  CHECK_THAT(cli.tenter({"sessions"}).out, has("interrupted"));
  CHECK(texts_at(json_lines(cli.tenter({"audit", "--json"}).out), "outcome") == Strings{"unknown"});
  CHECK_THAT(cli.tenter({"diff", id}).out, has("+++ b/pid"));
  CHECK(cli.tenter(resume).code == 0);
  CHECK_THAT(cli.workspace.read("state"), !has("S") && !has("R"));
  CHECK(process_ends(pid));
}

TEST_CASE("on a full disk the tool does not run and the run fails clearly") {
  const Cli cli;
  // The reply fits under the limit on file size, and the intent after it must be the one to fail.
  bool intent_failed = false;
  for (int kib = 48; kib < 400 && !intent_failed; kib += 4) {
    fs::remove_all(cli.state());
    Strings command{"bash", "-c", fmt::format("ulimit -f {}; exec \"$@\"", kib), "-"};
    for (const std::string& word :
         cli.scripted(script_of({command_call("true"), write_call("a")}),
                      {"--permission-mode", "bypassPermissions", "--output", "stream-json"})) {
      command.push_back(word);
    }
    const Finished run = Program{command, cli.options}.finish();
    REQUIRE(run.code == 1);
    CHECK_THAT(run.err, has("free space"));
    CHECK_FALSE(cli.workspace.contains("a"));
    const auto calls = json_lines(cli.tenter({"audit", "--json"}).out);
    intent_failed = calls.size() == 2;
  }
  CHECK(intent_failed);
}

}  // namespace tenter::test
