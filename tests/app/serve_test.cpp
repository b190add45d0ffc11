#include <csignal>

#include "support/served.hpp"

namespace tenter::test {
namespace {}  // namespace

TEST_CASE("a served session runs, streams, and can be audited, undone and deleted") {
  Served served;
  served.start_scripted(script_of({write_call("a.txt", "你好\n")}), bypass);
  const std::string id = served.create();
  const std::string path = " /v1/sessions/" + id;
  const auto stream = served.watch(id);
  CHECK(served.send(id).status == 202);
  const auto events = stream->events_until("run_finished");
  CHECK(texts_at(events, "type") == Strings{"run_started", "message", "tool_started",
                                            "tool_finished", "message", "run_finished"});
  CHECK(stream->streamed_text == "Done.");
  CHECK(served.watch(id, "Last-Event-ID: 4")->events_until("message").at(0) == events.at(4));

  const json::object session = served.ask("GET" + path).object();
  CHECK(session.at("status") == "idle");
  CHECK(session.at("last_run").at("text") == "Done.");
  CHECK(text_at(session, "workspace") == served.workspace / "default/work");
  CHECK(served.ask("GET" + path + "/audit").data() ==
        json_lines(served.tenter({"audit", id, "--json"}).out));
  CHECK_THAT(served.ask("GET" + path + "/diff").body, has("+你好"));
  CHECK(served.ask("POST" + path + "/undo").object().at("removed") == json::array{"a.txt"});
  CHECK(stream->events_until("undone").size() == 1);

  create_directories(served.state() / "displaced" / id / "kept");
  CHECK(served.ask("DELETE" + path).status == 200);
  CHECK_FALSE(exists(served.state() / "displaced" / id));
  CHECK(stream->chunk().empty());
  CHECK(served.ask("GET" + path).status == 404);
  CHECK(served.ask("GET /v1/sessions").data().empty());
}

TEST_CASE("after kill -9, accepted work goes on by itself and nothing runs twice") {
  Served served;
  served.start_scripted(R"([{"calls": [{)" +
                            command_call(served.in_shared("echo x >>log; sleep 600")) +
                            R"(}]}, {"text": "One."}, {"text": "Two."}])",
                        served.sharing(bypass));
  const std::string id = served.create();
  const auto post = [&] {
    return served.ask("POST /v1/sessions/" + id + "/messages", R"({"text": "Go."})",
                      "Idempotency-Key: k");
  };
  const Answer first = post();
  await_file(served.shared / "log");
  auto events = served.watch(id)->events_until("tool_started");
  served.send(id, "Next.");
  served.start();
  CHECK(post().body == first.body);

  const auto stream = served.watch(id, "Last-Event-ID: 3");
  for (int run = 0; run < 2; ++run)
    std::ranges::move(stream->events_until("run_finished"), std::back_inserter(events));
  for (std::int64_t number = 0; const json::object& event : events)
    CHECK(event.at("id") == ++number);
  CHECK(texts_at(of_type(events, "tool_finished"), "outcome") == Strings{"unknown"});
  CHECK(texts_at(of_type(events, "run_finished"), "text") == Strings{"One.", "Two."});
  CHECK(served.ask("GET /v1/sessions/" + id).object().at("status") == "idle");
  CHECK(served.shared.read("log") == "x\n");
}

TEST_CASE("a run that keeps crashing is given up") {
  const TestServer model{[](const Request& request, Peer& peer) {
    if (request.body.find("Again.") != std::string::npos) peer.stream(text_reply("Fine."));
  }};
  Served served;
  served.start_with(model);
  const std::string id = served.create();
  served.send(id);
  for (std::size_t crashes = 0; crashes < 4; ++crashes) {
    while (model.requests().size() == crashes) std::this_thread::sleep_for(2ms);
    served.start();
  }
  CHECK_THAT(json::serialize(served.await_status(id, "idle")), has("failed") && has("given up"));
  served.send(id, "Again.");
  CHECK(served.await_status(id, "idle").at("last_run").at("text") == "Fine.");
}

TEST_CASE("an approval stays answerable after kill -9, and records who answered") {
  Served served;
  const std::string approver = served.add_key("default", "ann", "approve");
  served.start_scripted(script_of({write_call("a.txt")}));
  const std::string id = served.create();
  served.send(id);
  const json::object asked = served.watch(id)->events_until("approval_requested").back();
  served.start();
  const json::object pending = served.ask("GET /v1/approvals").data().at(0);
  CHECK(pending.at("id") == asked.at("approval_id"));
  CHECK(pending.at("args").at("path") == "a.txt");
  CHECK(served.ask("DELETE /v1/sessions/" + id).status == 409);

  served.key = approver;
  const std::string answer = "POST /v1/approvals/" + text_at(pending, "id");
  CHECK(served.ask(answer, R"({"decision": "maybe"})").status == 400);
  CHECK(served.ask(answer, R"({"decision": "allow"})").status == 200);
  CHECK(served.ask(answer, R"({"decision": "deny"})").status == 409);
  served.await_status(id, "idle");
  CHECK(served.ask("GET /v1/sessions/" + id + "/audit").data().at(0).at("decided_by") == "ann");
  CHECK(served.workspace.contains("default/work/a.txt"));
}

TEST_CASE("changes wait for their approval through kill -9, and the command runs once") {
  const std::string decision = GENERATE("allow", "deny");
  Served served;
  served.workspace.write("default/work/.env", "KEY=hunter2\n");
  served.workspace.write(
      "default/work/clean.sh",
      "rm .env; echo 1 >made; " + served.in_shared("echo x >>log; echo cleaned"));
  served.start_scripted(script_of({command_call("sh clean.sh")}), served.sharing(bypass));
  const std::string id = served.create();
  served.send(id);
  const json::object asked = served.watch(id)->events_until("approval_requested").back();
  CHECK_THAT(text_at(asked, "diff"), has("--- a/.env") && has("-KEY=") && !has("hunter2"));
  served.start();
  CHECK(shell(served.workspace / "default/work", "ls -A") == ".env\nclean.sh\n");

  served.ask("POST /v1/approvals/" + text_at(asked, "approval_id"),
             R"({"decision": ")" + decision + "\"}");
  served.await_status(id, "idle");
  const json::object call = served.ask("GET /v1/sessions/" + id + "/audit").data().at(0);
  const bool is_allowed = decision == "allow";
  CHECK(call.at("outcome") == (is_allowed ? "ok" : "denied"));
  CHECK(call.at(is_allowed ? "changed" : "rejected") == json::array{".env", "made"});
  CHECK(served.workspace.contains("default/work/made") == is_allowed);
  CHECK(served.workspace.contains("default/work/.env") != is_allowed);
  CHECK(served.shared.read("log") == "x\n");
}

TEST_CASE("SIGTERM refuses new work, lets runs finish, and exits") {
  Served served;
  served.start_scripted(
      script_of(
          {command_call(served.in_shared("echo >ready; while [ ! -e go ]; do sleep 0.01; done"))}),
      served.sharing(bypass));
  const std::string id = served.create();
  const auto stream = served.watch(id);
  const Client idle{served.port};
  served.send(id);
  await_file(served.shared / "ready");
  served.program->signal(SIGTERM);
  while (served.ask("GET /healthz").status == 200) std::this_thread::sleep_for(5ms);
  CHECK_THAT(served.send(id).head, has(" 503 ") && has("Retry-After: "));

  served.shared.write("go", "");
  CHECK(stream->events_until("run_finished").back().at("status") == "completed");
  CHECK(stream->chunk().empty());
  const Finished ended = served.program->finish();
  CHECK(ended.code == 0);
  CHECK_THAT(ended.err, !has(served.key) && !has("Go.") && has("POST /v1/sessions/{id}/messages"));
  for (const json::object& line : json_lines(ended.err)) CHECK(line.contains("level"));
}

TEST_CASE("lists come in pages") {
  Served served;
  served.start_scripted("[]");
  Strings ids;
  for (int i = 0; i < 5; ++i) ids.insert(ids.begin(), served.create());
  Strings listed;
  for (std::string after; listed.size() < ids.size();) {
    const Answer page = served.ask("GET /v1/sessions?limit=2&status=idle&after=" + after);
    std::ranges::move(texts_at(page.data(), "id"), std::back_inserter(listed));
    REQUIRE(page.object().contains("next") == (listed.size() < ids.size()));
    if (listed.size() < ids.size()) after = text_at(page.object(), "next");
  }
  CHECK(listed == ids);
  CHECK(served.ask("GET /v1/sessions?status=running").data().empty());
}

TEST_CASE("metrics count sessions, calls, hooks and tokens, and new settings take effect") {
  const TestServer model{in_turn({call_reply("list_files", "{}"), text_reply("Done.")})};
  Served served;
  served.start_with(model);
  served.home.write("settings.json", R"({"sandbox": {"mode": "off"}, "hooks": {"PreToolUse":
    [{"hooks": [{"type": "command", "name": "a \"b\"", "command": "exit 1",
                 "onFailure": "continue"}]}]}})");
  while (served.ask("GET /v1/hooks").data().size() < 6) std::this_thread::sleep_for(20ms);
  CHECK(of_type(served.run(), "hook_failed").size() == 1);
  const std::string text = served.ask("GET /metrics").body;
  for (const char* line :
       {R"(tenter_sessions{state="idle"} 1)", R"(tenter_tool_calls_total{outcome="ok"} 1)",
        R"(tenter_hook_failures_total{hook="a \"b\"",timing="before_tool"} 1)",
        R"(tenter_hook_duration_seconds_count{hook="risk_guard",timing="before_tool"} 1)",
        R"(tenter_tokens_total{kind="input"} 200)", "tenter_model_duration_seconds_count 2"})
    CHECK_THAT(text, has(line + "\n"s));
  CHECK_THAT(text, !has("tenter_loop_lag_seconds_count 0"));
}

TEST_CASE("hooks are told the tenant and metadata and check sees no change in approved calls") {
  Served served;
  served.home.write("hooks.json", R"({"hooks": {"PreToolUse": [{"hooks": [{"type": "command",
    "command": "cat >>~/heard; echo >>~/heard"}]}]}})");
  const Strings settings{"--settings", served.home / "hooks.json"};
  served.start_scripted(script_of({write_call("a"), write_call("b")}), settings);
  CHECK(served.ask("POST /v1/sessions", R"({"metadata": {"plan": 1}})").status == 400);
  const std::string id =
      text_at(served.ask("POST /v1/sessions", R"({"metadata": {"plan": "gold"}})").object(), "id");
  served.send(id);
  const auto stream = served.watch(id);
  for (const std::string decision : {"allow", "deny"}) {
    const json::object asked = stream->events_until("approval_requested").back();
    served.ask("POST /v1/approvals/" + text_at(asked, "approval_id"),
               R"({"decision": ")" + decision + "\"}");
  }
  CHECK(stream->events_until("run_finished").back().at("reason") == "answered");

  const Finished checked = served.tenter({"check", "--session", id, settings[0], settings[1]});
  CHECK_THAT(checked.err, has("0 of 2 calls"));
  CHECK(texts_at(json_lines(checked.out), "was") == Strings{"ask", "ask"});
  const std::string heard = served.home.read("heard");
  const json::value last = json::parse(heard.substr(heard.rfind("\n{")));
  CHECK(last.at("tenant") == "default");
  CHECK(last.at("metadata").at("plan") == "gold");
}

}  // namespace tenter::test
