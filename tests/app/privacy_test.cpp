#include <csignal>

#include "support/served.hpp"

namespace tenter::test {
namespace {

// Made up, and put together here so that no scanner takes this file for a leak.
const std::string token = "ghp_" + repeat("aB3d", 9);

std::string settings_with_hook(const json::object& handler, json::object settings = {}) {
  settings["sandbox"] = {{"mode", "off"}};
  settings["hooks"] = {{"PreToolUse", json::array{json::object{{"hooks", json::array{handler}}}}}};
  return json::serialize(settings);
}

Strings files_with(const fs::path& folder, const std::string& text) {
  Strings found;
  for (const auto& entry : fs::recursive_directory_iterator{folder}) {
    if (entry.is_regular_file() && read_bytes(entry).find(text) != std::string::npos)
      found.push_back(entry.path().lexically_relative(folder));
  }
  return found;
}

}  // namespace

TEST_CASE("a secret in a call's arguments reaches the tool, and no output or audit") {
  Cli cli;
  cli.options.environment.emplace_back("OPENAI_API_KEY=our-own-value");
  const fs::path log = cli.home / "audit.jsonl";
  cli.home.write("settings.json", json::serialize(json::object{{"auditLog", log.native()}}));
  const std::string secrets = token + " our-own-value";
  const std::string script =
      script_of({write_call("a.txt", secrets), command_call("echo " + secrets)});
  const Finished run = cli.run_script(
      script, {"--permission-mode", "bypassPermissions", "--settings", cli.home / "settings.json",
               "--output", GENERATE("text", "stream-json")});
  CHECK(cli.workspace.read("a.txt") == secrets);

  cli.options.environment.pop_back();
  const std::string id = cli.latest();
  const Finished replay =
      cli.tenter({"check", "--session", id, "--permission-mode", "bypassPermissions"});
  CHECK_THAT(replay.err, has("0 of 2 calls"));
  for (const std::string& shown :
       {run.out + run.err, read_bytes(log), cli.tenter({"audit", id, "--full"}).out,
        cli.tenter({"audit", id, "--json"}).out, replay.out})
    CHECK_THAT(shown, has("REDACTED-SECRET") && !has("aB3daB3d") && !has("our-own-value"));
}

TEST_CASE("a served edit is approved with its diff and without its secrets") {
  Served served;
  served.start_scripted(script_of({write_call("a.txt", "one\n" + token + '\n')}));
  const std::string id = served.create();
  served.workspace.write("default/work/a.txt", "one\ntwo\n");
  const auto stream = served.watch(id);
  served.send(id);
  const json::object asked = stream->events_until("approval_requested").back();
  const json::object listed = served.ask("GET /v1/approvals").data().at(0);
  CHECK(listed.at("diff") == "@@ -1,2 +1,2 @@\n one\n-two\n+[REDACTED-SECRET:github-token]\n");
  CHECK(listed.at("diff") == asked.at("diff"));
  CHECK(listed.at("args") == asked.at("args"));
  served.ask("POST /v1/approvals/" + text_at(listed, "id"), R"({"decision": "allow"})");
  served.await_status(id, "idle");
  CHECK(served.workspace.read("default/work/a.txt") == "one\n" + token + '\n');

  for (const json::object& event : served.watch(id)->events_until("run_finished"))
    CHECK_THAT(json::serialize(event), !has(token));
  CHECK_THAT(served.ask("GET /v1/sessions/" + id + "/audit").body, has("a.txt") && !has(token));
  CHECK_THAT(served.ask("GET /v1/sessions/" + id + "/diff").body, has(token));
  CHECK_THAT(served.ask("GET /v1/sessions/" + id + "/diff?redact=1").body,
             has("-two") && !has(token));
}

TEST_CASE("the console's diff of a file of secrets has no values") {
  Served served;
  served.start_scripted(script_of({command_call("echo NEW=$((6 * 7)) | tee -a .env >>notes")}),
                        {"--permission-mode", "bypassPermissions"});
  const std::string id = served.create();
  served.workspace.write("default/work/.env", repeat("OLD=hunter2\n", 9));
  served.send(id);
  served.await_status(id, "idle");
  CHECK_THAT(served.ask("GET /v1/sessions/" + id + "/diff?redact=1").body,
             has("+NEW=[REDACTED") && has("+NEW=42") && !has("hunter2"));
}

TEST_CASE("a key that only approves gets no secret in a diff") {
  Served served;
  served.key = served.add_key("a", "ann", "use");
  const std::string approver = served.add_key("a", "bob", "approve");
  served.start_scripted(script_of({write_call("a.txt", token)}),
                        {"--permission-mode", "acceptEdits"});
  const std::string id = text_at(served.run().at(0), "session_id");
  served.key = approver;
  CHECK_THAT(served.ask("GET /v1/sessions/" + id + "/diff?redact=0").body,
             has("a.txt") && !has(token));
}

TEST_CASE("a piped diff applies with its binary files, and leaves out an ignored .env") {
  const Cli cli;
  shell(cli.workspace.root(), "git init -q; echo .env >.gitignore; echo KEY=hunter2 >.env");
  cli.run_script(script_of({command_call("echo A=1 >>.env; head -c 9 /dev/zero >zeros")}),
                 {"--permission-mode", "bypassPermissions"});
  const Finished diff = cli.tenter({"diff"});
  CHECK_THAT(diff.out, !has("hunter2"));
  CHECK_THAT(diff.err, has(".env changed, but is not shown"));
  cli.home.write("all.patch", diff.out);
  shell(cli.workspace.root(), "rm zeros; git apply " + (cli.home / "all.patch").string());
  CHECK(cli.workspace.read("zeros") == std::string(9, '\0'));
}

TEST_CASE("only a server's operator learns why its model failed") {
  const TestServer model{[](const Request& request, Peer& peer) {
    const bool is_first = request.body.find("Again.") == std::string::npos;
    peer.respond(is_first ? 401 : 503, R"({"error": {"message": "quota of org-ACME"}})",
                 "Retry-After: 0\r\n");
  }};
  Served served;
  served.start_with(model);
  const std::string id = served.create();
  served.send(id);
  std::string seen = json::serialize(served.await_status(id, "idle"));
  const auto stream = served.watch(id);
  stream->events_until("run_finished");
  served.send(id, "Again.");
  while (seen.find("\"retry\"") == std::string::npos) seen += stream->chunk();
  CHECK_THAT(seen, has("the request to the model failed") && !has("ACME") && !has("127.0.0.1"));
  served.ask("POST /v1/sessions/" + id + "/cancel");
  served.program->signal(SIGTERM);
  CHECK_THAT(served.program->finish().err, has(id) && has("org-ACME"));
}

TEST_CASE("a hook gets the user's variables, but not the server's key") {
  Served served;
  served.options.environment.emplace_back("PGPASSWORD=the-users");
  served.home.write("settings.json",
                    settings_with_hook({{"type", "command"}, {"command", "env >seen"}}));
  served.start_scripted(script_of({R"("tool": "list_files", "args": {})"}));
  std::ignore = served.run();
  CHECK_THAT(served.workspace.read("default/work/seen"), has("the-users") && !has(served.key));
}

TEST_CASE("a server's broken guard blocks, and only its operator learns why") {
  Served served;
  json::object handler{{"type", "command"},
                       {"command", "POLICY_PASS=word ls /no-such-policy >&2 || exit 1"}};
  const bool is_lenient = GENERATE(false, true);
  if (is_lenient) handler["onFailure"] = "continue";
  served.home.write("settings.json", settings_with_hook(handler));
  served.start_scripted(script_of({R"("tool": "list_files", "args": {})"}));
  const auto events = served.run();
  const std::string id = text_at(events.at(0), "session_id");
  CHECK(of_type(events, "tool_finished").at(0).at("outcome") == (is_lenient ? "ok" : "skipped"));
  CHECK(of_type(events, "hook_failed").at(0).at("hook") == "ls");

  std::string seen = served.ask("GET /v1/sessions/" + id + "/audit").body;
  seen += served.ask("GET /metrics").body;
  for (const json::object& event : events) seen += json::serialize(event);
  CHECK_THAT(seen, !has("POLICY_PASS") && !has("no-such-policy"));
  served.program->signal(SIGTERM);
  const std::string log = served.program->finish().err;
  CHECK_NOTHROW(json_lines(log));
  CHECK_THAT(log, has("failed in the session " + id + " of the tenant default: exit code 1") &&
                      has("no-such-policy"));
}

TEST_CASE("a running server keeps nothing of a deleted session") {
  Served served;
  served.home.write("settings.json",
                    settings_with_hook({{"type", "command"}, {"command", "true"}}));
  served.start_scripted(script_of({write_call("a.txt")}), {"--permission-mode", "acceptEdits"});
  const std::string id = served.create();
  served.send(id, "A telltale prompt.");
  served.await_status(id, "idle");
  CHECK(files_with(served.state(), "telltale").size() >= 2);
  CHECK(served.ask("DELETE /v1/sessions/" + id).status == 200);
  CHECK(files_with(served.state(), "telltale") == Strings{});
}

TEST_CASE("deleting a session takes its lines out of the prompt history, and leaves the others") {
  Cli cli;
  cli.home.write("script.json", R"([{"text": "One."}, {"text": "Two."}])");
  const auto converse = [&](const Strings& lines) {
    ProgramOptions options = cli.options;
    options.terminal = true;
    options.environment.emplace_back("TERM=xterm");
    Program program{{TENTER_PROGRAM, "--workspace", cli.workspace.root(), "--model",
                     "script:" + (cli.home / "script.json").string()},
                    options};
    for (const std::string& line : lines) {
      program.expect("\x1b[?2004h");
      program.type(line);
    }
    program.finish();
    return cli.latest();
  };
  converse({"keepsake 你好\r", "\x04"});
  const std::string id = converse({"telltale 你好 \r", "/telltale\r", "a\x1b\rtelltale\r", "\x04"});
  const std::string kept = read_bytes(cli.state() / "history");
  REQUIRE_THAT(kept, has("/telltale"));
  CHECK(cli.tenter({"sessions", "--delete", id}).code == 0);
  CHECK(files_with(cli.state(), "telltale") == Strings{});
  CHECK(read_bytes(cli.state() / "history") == kept.substr(0, kept.find("telltale")));
}

}  // namespace tenter::test
