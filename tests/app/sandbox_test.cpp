#include <csignal>

#include "support/change_rig.hpp"
#include "support/served.hpp"

namespace tenter::test {
namespace {

const Strings accept_edits{"--permission-mode", "acceptEdits"};

/// It stands in for the outside, as Tenter's own proxy.
struct Outside : TestServer {
  explicit Outside(Cli& cli)
      : TestServer{[](const Request&, Peer& peer) { peer.respond(200, "outside\n"); }} {
    cli.options.environment.push_back(fmt::format("http_proxy=http://127.0.0.1:{}", port()));
  }
};

std::string background_call(const std::string& command) {
  return R"("tool": "run_command", "args": )" +
         json::serialize(json::object{{"command", command}, {"background", true}});
}

Strings decisions_of(const json::object& call) {
  Strings decisions;
  for (const json::value& connection : call.at("connections").as_array())
    decisions.push_back(text_at(connection.as_object(), "decision"));
  return decisions;
}

}  // namespace

TEST_CASE(
    "hosts come from the user's settings and Claude Code's, and a project can only deny them") {
  if (!overlay_works()) return;
  Cli cli;
  const Outside outside{cli};
  cli.home.write(".config/tenter/settings.json",
                 R"({"sandbox": {"network": {"allow": ["*.own.test"]}},
      "hooks": {"PreConnect": [{"matcher": "Bash", "hooks": [{"type": "command",
        "command": "! grep -q '\"host\":\"hook.own.test\",\"port\":80' || exit 2"}]}]}})");
  cli.home.write(
      ".claude/settings.json",
      R"({"sandbox": {"network": {"allowedDomains": ["claude.test"], "deniedDomains": ["a.own.test"]}}})");
  cli.workspace.write(
      ".tenter/settings.json",
      R"({"sandbox": {"network": {"allow": ["project.test"], "deny": ["b.own.test"]}}})");
  const Finished run = cli.run_script(
      script_of({command_call("curl -s {a,b,hook,c}.own.test claude.test project.test")}),
      accept_edits);
  CHECK(decisions_of(json_lines(cli.tenter({"audit", cli.latest(), "--json"}).out).at(0)) ==
        Strings{"deny", "deny", "deny", "allow", "allow", "deny"});
  CHECK_THAT(run.err, has("project.test:80") && has("sandbox.network.allow") &&
                          !has("does not apply sandbox"));
  CHECK_THAT(cli.tenter({"audit", cli.latest()}).out, has("reached  claude.test port 80"));

  cli.workspace.write(".tenter/settings.json",
                      R"({"sandbox": {"network": {"deny": ["https://a.test/"]}}})");
  CHECK_THAT(cli.run_script(script_of({})).err, has("sandbox.network.deny[0]") && has("no scheme"));
}

TEST_CASE("on a server, a connection waits for its approval") {
  if (!overlay_works()) return;
  Served served;
  served.home.write("settings.json", "{}");
  const Outside outside{served};
  served.start_scripted(script_of({command_call("curl -s a.test")}), accept_edits);
  const std::string id = served.create();
  served.send(id);
  const json::object asked = served.watch(id)->events_until("approval_requested").back();
  CHECK_THAT(text_at(asked, "reason"), has("a.test:80"));
  served.await_status(id, "waiting");
  CHECK(served.ask("GET /v1/sessions?status=waiting").data().size() == 1);
  CHECK(served.ask("GET /v1/sessions?status=running").data().empty());
  CHECK_THAT(served.ask("GET /metrics").body, has(R"(tenter_sessions{state="waiting"} 1)"));
  const std::string ending = GENERATE("allow", "deny", "cancel", "crash");
  const std::string answer = "POST /v1/approvals/" + text_at(asked, "approval_id");
  if (ending == "crash") {
    served.start();
  } else if (ending == "cancel") {
    served.ask("POST /v1/sessions/" + id + "/cancel", "{}");
  } else {
    CHECK(served.ask(answer, R"({"decision": ")" + ending + "\"}").status == 200);
  }
  served.await_status(id, "idle");
  const json::object call = served.ask("GET /v1/sessions/" + id + "/audit").data().at(0);
  CHECK(outside.requests().size() == (ending == "allow" ? 1 : 0));
  CHECK(served.ask(answer, R"({"decision": "allow"})").status == 409);
  if (ending == "crash") {
    CHECK(call.at("outcome") == "unknown");
  } else {
    CHECK(decisions_of(call) == Strings{ending == "allow" ? "allow" : "deny"});
  }
}

TEST_CASE("on a server, a background command outlasts an approval and not its run") {
  if (!overlay_works()) return;
  Served served;
  served.home.write("settings.json", R"j({"permissions": {"ask": ["Bash(curl *)"]}})j");
  served.workspace.write("default/work/lock", "served\n");
  served.start_scripted(
      script_of(
          {background_call("flock lock /usr/bin/python3 -m http.server 3000"),
           command_call(
               "curl -s --retry-connrefused --retry 20 --retry-delay 1 localhost:3000/lock")}),
      accept_edits);
  const std::string id = served.create();
  served.send(id);
  served.await_status(id, "waiting");
  served.ask("POST /v1/approvals/" + text_at(served.ask("GET /v1/approvals").data().at(0), "id"),
             R"({"decision": "allow"})");
  CHECK_THAT(text_at(of_type(served.watch(id)->events_until("run_finished"), "tool_finished").at(1),
                     "result"),
             has("served"));
  CHECK(shell(served.workspace / "default/work", "flock -w 20 lock echo free") == "free\n");
}

TEST_CASE(
    "a killed Tenter takes its background commands along, and the next run judges their changes") {
  if (!overlay_works()) return;
  const Cli cli;
  cli.workspace.write(".env", "KEY=1\n");
  cli.workspace.write("lock", "");
  cli.workspace.write(
      "work.sh", "until test -f /tmp/go; do sleep 0.02; done; rm .env; echo 1 >done; sleep 600");
  Program run{cli.scripted(script_of({background_call("flock lock sh work.sh"),
                                      command_call("touch /tmp/go; sleep 600")}),
                           accept_edits),
              cli.options};
  await_file(cli.workspace / "done");
  run.signal(SIGKILL);
  run.finish();
  CHECK(shell(cli.workspace.root(), "flock -w 20 lock echo free") == "free\n");
  CHECK_THAT(cli.run_script(script_of({})).err, has("Rolled back: ") && has(".env"));
  CHECK(cli.workspace.read(".env") == "KEY=1\n");
}

TEST_CASE("with few places for processes, one tenant cannot take them all") {
  if (!overlay_works()) return;
  Served served;
  const std::string other = served.add_key("b", "b", "use");
  served.home.write("settings.json", "{}");
  served.start_scripted(script_of({command_call("touch a; if test -f wait; then sleep 600; fi")}),
                        {"--permission-mode", "acceptEdits", "--max-processes", "4"});
  for (int i = 0; i < 4; ++i) {
    served.workspace.write(fmt::format("default/{}/wait", i), "");
    const std::string id = served.create(std::to_string(i));
    served.send(id);
    served.watch(id)->events_until("message");
  }
  served.key = other;
  CHECK(of_type(served.run(), "tool_finished").at(0).at("outcome") == "ok");
}

}  // namespace tenter::test
