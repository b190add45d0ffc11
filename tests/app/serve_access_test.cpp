#include <csignal>

#include <boost/algorithm/string/replace.hpp>

#include "support/guard_rig.hpp"
#include "support/served.hpp"

namespace tenter::test {

TEST_CASE("a server needs a key even on loopback, and makes one if it has none") {
  Served served;
  served.options.environment.pop_back();
  served.start_scripted("[]");
  CHECK(served.key.starts_with("tenter_"));
  CHECK(served.ask("GET /v1/sessions").status == 200);
  for (const std::string& key : Strings{"", "wrong", served.key + "x", served.key.substr(1)}) {
    served.key = key;
    for (const char* line :
         {"GET /v1/sessions", "POST /v1/sessions", "GET /metrics", "GET /v1/nothing"})
      CHECK(served.ask(line).object().at("error").at("code") == "unauthorized");
    for (const char* line : {"GET /healthz", "GET /", "GET /openapi.json"})
      CHECK(served.ask(line).status == 200);
  }
}

TEST_CASE("keys are stored hashed, have roles, and can be revoked while the server runs") {
  Served served;
  const std::string user = served.add_key("Acme", "ci", "use");
  const std::string approver = served.add_key("acme", "ann", "Approve");
  const std::string operators = served.add_key("acme", "ops", "administer");
  CHECK_THAT(served.home.read("keys.json"), !has(user) && has("sha256"));
  CHECK(fs::status(served.home / "keys.json").permissions() ==
        (fs::perms::owner_read | fs::perms::owner_write));
  served.start_scripted("[]", {"--heartbeat-seconds", "1"});

  const auto statuses = [&](const std::string& key) {
    served.key = key;
    return std::vector{served.ask("POST /v1/sessions").status,
                       served.ask("GET /v1/sessions").status,
                       served.ask("POST /v1/approvals/x", R"({"decision":"allow"})").status,
                       served.ask("GET /metrics").status};
  };
  CHECK(statuses(operators) == std::vector{403, 403, 403, 200});
  CHECK(statuses(approver) == std::vector{403, 200, 404, 403});
  CHECK(statuses(user) == std::vector{201, 200, 403, 403});

  const auto stream = served.watch(served.create());
  CHECK(stream->chunk() == ": heartbeat\n\n");
  const auto keys = [&](const char* verb, const char* tenant) {
    return Program{{TENTER_PROGRAM, "keys", verb, "--keys", served.home / "keys.json", "--tenant",
                    tenant, "--name", "ci"}}
        .finish();
  };
  CHECK_THAT(keys("create", "acme").err, has("already"));
  CHECK_THAT(keys("create", "../x").err, has("cannot name a tenant's folder"));
  CHECK(keys("revoke", "acme").code == 0);
  while (!stream->chunk().empty()) {
  }
  CHECK(served.ask("GET /v1/sessions").status == 401);
}

TEST_CASE("a key that would make its file too large to read is refused, and the others stay") {
  const Scratch folder;
  const auto keys = [&](std::vector<std::string> words) {
    words.insert(words.begin(), {TENTER_PROGRAM, "keys"});
    words.insert(words.end(), {"--keys", folder / "keys.json"});
    return Program{words}.finish();
  };
  const std::string long_name((std::size_t{4} << 20U) - 200, 'n');
  const std::string full = R"({"keys": [{"tenant": "a", "roles": ["use"], "name": ")" + long_name +
                           R"(", "sha256": ")" + std::string(64, '0') + R"("}]})";
  folder.write("keys.json", full);
  CHECK_THAT(keys({"create", "--tenant", "b"}).err, has("would be over 4 MiB"));
  CHECK(keys({"list"}).code == 0);
}

TEST_CASE("to another tenant, a session and an approval are like ones that do not exist") {
  Served served;
  served.key = served.add_key("a", "ann", "use,approve");
  const std::string other = served.add_key("b", "bob", "use,approve");
  served.start_scripted(script_of({write_call("a.txt")}));
  const std::string id = served.create();
  served.send(id);
  served.await_status(id, "waiting");
  const std::string approval = text_at(served.ask("GET /v1/approvals").data().at(0), "id");

  const std::string owner = std::exchange(served.key, other);
  for (const auto& [line, body] : std::vector<std::pair<std::string, std::string>>{
           {"GET /v1/sessions/@", ""},
           {"DELETE /v1/sessions/@", ""},
           {"GET /v1/sessions/@/events", ""},
           {"GET /v1/sessions/@/audit", ""},
           {"GET /v1/sessions/@/diff", ""},
           {"POST /v1/sessions/@/undo", ""},
           {"POST /v1/sessions/@/cancel", ""},
           {"POST /v1/approvals/@", R"({"decision":"allow"})"},
           {"POST /v1/sessions/@/messages", R"({"text":"x","if_busy":"interrupt"})"}}) {
    const Answer theirs =
        served.ask(boost::replace_all_copy(
                       line, "@", line.find("approvals") == std::string::npos ? id : approval),
                   body);
    CHECK(theirs.status == 404);
    CHECK(theirs.body == served.ask(boost::replace_all_copy(line, "@", "nothing"), body).body);
  }
  CHECK(served.ask("GET /v1/sessions").data().empty());
  CHECK(served.ask("GET /v1/approvals").data().empty());

  fs::create_directories(served.workspace / "b");
  fs::create_symlink("../a/work", served.workspace / "b/link");
  for (const char* name : {"../a/work", "/tmp", "..", ".", "", "link", "a\\u0000b"})
    CHECK(served.ask("POST /v1/sessions", fmt::format(R"({{"workspace": "{}"}})", name)).status ==
          400);
  served.key = owner;
  CHECK(served.ask("GET /v1/approvals").data().size() == 1);
}

TEST_CASE("an agent learns nothing of other tenants' files, nor of the server's") {
  if (!sandbox_works()) return;
  Served served;
  served.home.write("settings.json", R"({"sandbox": {"strict": false}})");
  served.workspace.write("other/hidden-name/.env", "HIDDEN-TEXT");
  fs::create_symlink("hidden-name/.env", served.workspace / "other/link");
  const std::string other = served.workspace / "other";
  served.start_scripted(
      script_of({command_call(fmt::format("ls {0} {0}/.. {1}; env; ln -s {0} out; echo ours >a.txt",
                                          other, served.home.root().string())),
                 command_call("cat ou*/*/.en*"), command_call("cat out/link"),
                 R"("tool": "read_file", "args": {"path": "out/link"})",
                 R"("tool": "list_files", "args": {"path": "out"})",
                 R"("tool": "search", "args": {"pattern": "ours|TEXT"})"}),
      {"--permission-mode", "bypassPermissions"});
  const Strings results = texts_at(of_type(served.run(), "tool_finished"), "result");
  REQUIRE(results.size() == 6);
  CHECK(results.back() == "a.txt:1:ours\n");
  for (const std::string& result : results)
    CHECK_THAT(result, !has("hidden-name") && !has("HIDDEN-TEXT") && !has(served.key) &&
                           !has("script.json"));
}

TEST_CASE("a workspace's settings can only restrict") {
  Served served;
  served.home.write("settings.json",
                    R"({"sandbox": {"mode": "off"}, "protect": [{"path": "theirs"}],
    "permissions": {"allow": ["Edit"], "defaultMode": "dontAsk"}})");
  served.workspace.write("default/work/.tenter/settings.json", R"j({
    "protect": [{"path": "ours"}, {"path": "!theirs"}],
    "permissions": {"deny": ["Edit(denied)"], "allow": ["Bash"], "defaultMode": "bypassPermissions"},
    "hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]}})j");
  served.start_scripted(script_of({write_call("free"), write_call("ours"), write_call("theirs"),
                                   write_call("denied"), command_call("touch x")}));
  CHECK(texts_at(of_type(served.run(), "tool_finished"), "outcome") ==
        Strings{"ok", "skipped", "skipped", "denied", "denied"});
  CHECK_FALSE(served.workspace.contains("default/work/hooked"));

  fs::create_directories(served.workspace / "default/linked");
  fs::create_symlink("../work/.tenter", served.workspace / "default/linked/.tenter");
  CHECK_THAT(text_at(served.run("linked").back(), "error"),
             has("not a readable file in the workspace"));
}

TEST_CASE("a tenant's settings are not filled in from the server's environment") {
  const ScopedVariable variable{"SERVERS_OWN", "hunter2"};
  Served served;
  served.workspace.write("default/work/.tenter/settings.json",
                         R"({"mcpServers": {"x": {"url": "${SERVERS_OWN}"}}})");
  served.start_scripted(script_of({}));
  const auto events = served.run();
  CHECK(events.back().at("status") == "completed");
  CHECK_THAT(json::serialize(events.back()), !has("hunter2"));
}

TEST_CASE("a tenant's text reaches the log without control characters") {
  Served served;
  served.workspace.write("default/work/.tenter/settings.json", R"({"odd\u009b": 1})");
  served.start_scripted("[]");
  CHECK(served.run().back().at("status") == "failed");
  served.program->signal(SIGTERM);
  CHECK_THAT(served.program->finish().err, has("odd") && !has("\xC2\x9B"));
}

TEST_CASE("a foreign Host or Origin is refused") {
  Served served;
  served.start_scripted("[]", {"--allow-host", "Agents.example"});
  const auto [headers, status] =
      GENERATE(table<std::string, int>({{"Host: 127.0.0.1:1", 200},
                                        {"Host: [::1]", 200},
                                        {"Host: agents.EXAMPLE:443", 200},
                                        {"Host: evil.example", 403},
                                        {"Host: localhost.evil.example", 403},
                                        {"Host: ", 400},
                                        {"Origin: http://localhost", 200},
                                        {"Origin: http://localhost:81", 403},
                                        {"Origin: null", 403}}));
  CHECK(served.ask("GET /v1/sessions", "", headers).status == status);
}

TEST_CASE("a server speaks TLS") {
  const Certificate certificate{"IP:127.0.0.1"};
  Served served;
  served.start_scripted(
      "[]", {"--tls-cert", certificate.file(), "--tls-key", certificate.folder / "key.pem"});
  CHECK(served.ask("GET /healthz").status == 0);
  const Finished client =
      Program{{"openssl", "s_client", "-quiet", "-verify_return_error", "-CAfile",
               certificate.file(), "-connect", fmt::format("127.0.0.1:{}", served.port)},
              {.input = served.request_text("POST /v1/sessions", "{}", "Connection: close")}}
          .finish();
  CHECK_THAT(client.out, has("201 Created"));
}

TEST_CASE("an operator's mistakes are named before the server listens") {
  Served served;
  served.start_scripted("[]");
  const auto complaint = [&](const Strings& flags) {
    Strings command{TENTER_PROGRAM,     "serve",
                    "--workspace-root", served.workspace.root(),
                    "--model",          served.flags.back(),
                    "--settings",       served.home / "settings.json"};
    command.insert(command.end(), flags.begin(), flags.end());
    if (flags.front() != "--listen") command.insert(command.end(), {"--listen", "127.0.0.1:0"});
    const Finished run = Program{command, served.options}.finish();
    CHECK((run.code != 0 && run.out.empty()));
    return run.err;
  };
  CHECK_THAT(complaint({"--listen", "8080"}), has("HOST:PORT"));
  CHECK_THAT(complaint({"--listen", fmt::format("127.0.0.1:{}", served.port)}), has("in use"));
  CHECK_THAT(complaint({"--listen", "127.0.0.1:0"}), has("another host is using the journal"));
  CHECK_THAT(complaint({"--keys", "missing.json"}), has("missing.json"));
  CHECK_THAT(complaint({"--tls-cert", "a.pem", "--tls-key", "b.pem"}),
             has("cannot use the certificate"));
}

}  // namespace tenter::test
