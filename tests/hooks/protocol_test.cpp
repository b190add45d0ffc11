#include "support/hook_rig.hpp"
#include "support/test_server.hpp"

namespace tenter::test {
namespace {

std::string specific(const std::string& event, const std::string& fields) {
  return fmt::format(R"({{"hookSpecificOutput": {{"hookEventName": "{}", {}}}}})", event, fields);
}

}  // namespace

TEST_CASE("a handler without a name is named for its script, and for nothing secret") {
  const auto [command, name] = GENERATE(table<std::string, std::string>({
      {"POLICY_PASS=word policy-check --token word", "policy-check"},
      {R"("$CLAUDE_PROJECT_DIR"/.claude/hooks/guard.sh word)", "guard.sh"},
      {"cd /opt/word && env A=word python3 -u hooks/check.py word", "check.py"},
      {"npx -y cc-safety-net --hook", "cc-safety-net"},
      {"curl -H 'Authorization: word' https://example.org/word | jq .", "curl"},
      {"$PROGRAM word", "command"},
  }));
  CHECK(ExternalHooks{}.make_hook({.event = "PreToolUse", .target = command}).name() == name);
}

TEST_CASE("programs of one name are told apart, and a URL gives only its host") {
  ExternalHooks external;
  const auto name_of = [&](const char* event, const char* command) {
    return external.make_hook({.event = event, .target = command}).name();
  };
  CHECK(name_of("PreToolUse", "check a") == "check");
  CHECK(name_of("PreToolUse", "check b") == "check (2)");
  CHECK(name_of("Stop", "check b") == "check (2)");
  CHECK(external
            .make_hook({.event = "Stop",
                        .type = ExternalHookSpec::Type::http,
                        .target = "https://example.org/services/word?key=word"})
            .name() == "example.org");
}

TEST_CASE("a hook's input is one line for any reader") {
  HookRig rig;
  rig.watch("PreToolUse");
  const std::string command = ": a\u2028b\u2029c\xC2\x85—";
  rig.run_call("run_command", {{"command", command}});
  CHECK_THAT(rig.folder.read("seen"), has(R"(a\u2028b\u2029c\u0085—)"));
  CHECK(text_at(rig.seen().at(0).at("tool_input").as_object(), "command") == command);
}

TEST_CASE("external hooks see the names and fields that they know") {
  HookRig rig;
  rig.watch("PreToolUse");
  rig.model.calls("write_file", {{"path", "a.txt"}, {"content", "one\n"}})
      .calls("patch_file", {{"path", "./a.txt"}, {"old_string", "one"}, {"new_string", "two"}})
      .calls("read_file", {{"path", "a.txt"}, {"limit", 1}})
      .calls("search", {{"pattern", "TWO"}, {"ignore_case", true}})
      .calls("list_files", {{"pattern", "*.txt"}})
      .calls("run_command", {{"command", "true"}, {"timeout_ms", 5000}})
      .says("Done.");
  rig.run();
  const auto seen = rig.seen();
  REQUIRE(texts_at(seen, "tool_name") == Strings{"Write", "Edit", "Read", "Grep", "Glob", "Bash"});
  const std::string path = rig.workspace / "a.txt";
  CHECK(seen[0].at("tool_input") == json::object{{"file_path", path}, {"content", "one\n"}});
  CHECK(seen[1].at("tool_input") == json::object{{"file_path", path},
                                                 {"old_string", "one"},
                                                 {"new_string", "two"},
                                                 {"replace_all", false}});
  CHECK(seen[3].at("tool_input").at("-i") == true);
  CHECK(seen[5].at("tool_input") == json::object{{"command", "true"}, {"timeout", 5000}});
  CHECK(text_at(seen[5], "cwd") == rig.workspace.root());
  CHECK(text_at(seen[5], "session_id") == rig.state.session_id());
  CHECK(text_at(seen[5], "permission_mode") == "bypassPermissions");

  const auto rows = json_lines(read_bytes(text_at(seen[5], "transcript_path")));
  REQUIRE(rows.size() == 12);
  CHECK(rows[0].at("message").at("content") == "Do the task.");
  CHECK(rows[1].at("message").at("content").at(0).at("name") == "Write");
  CHECK(rows[2].at("message").at("content").at(0).at("type") == "tool_result");
  CHECK(rows[2].at("parentUuid") == rows[1].at("uuid"));
}

TEST_CASE("a success and a failure each fire their own event") {
  HookRig rig;
  rig.watch("PostToolUse");
  rig.watch("PostToolUseFailure");
  rig.workspace.write("a", "one\n");
  rig.model.calls("run_command", {{"command", "echo hi"}})
      .calls("run_command", {{"command", "exit 3"}})
      .calls("patch_file", {{"path", "a"}, {"old_string", "one"}, {"new_string", "two"}})
      .calls("no_such_tool", {})
      .says("Done.");
  rig.run();
  const auto seen = rig.seen();
  REQUIRE(texts_at(seen, "hook_event_name") ==
          Strings{"PostToolUse", "PostToolUseFailure", "PostToolUse"});
  CHECK_THAT(json::serialize(seen[0].at("tool_response").at("stdout")), has("hi"));
  CHECK(text_at(seen[1], "error") == "Exit code 3");
  CHECK(seen[2].at("tool_response").at("structuredPatch").at(0).at("lines") ==
        json::array{"-one", "+two"});
}

TEST_CASE("a recognisable denial denies") {
  const std::string reply = GENERATE(
      specific("PreToolUse",
               R"("permissionDecision": "deny", "permissionDecisionReason": "no way")"),
      R"({"hookSpecificOutput": {"permissionDecision": "deny", "permissionDecisionReason": "no way"}})"s,
      R"({"decision": "deny", "reason": "no way"})"s,
      R"({"decision": "block", "reason": "no way", "updatedInput": null})"s,
      "Guard v1.2\n{\"decision\": \"block\", \"reason\": \"no way\"}\nbye"s,
      "\xEF\xBB\xBF{\"decision\": \"Deny\", \"reason\": \"no way\"}\r\n"s,
      "\x1b[31mguard: {\"decision\": \"deny\", \"reason\": \"no way\"}\nbye"s,
      "{'decision': 'block', 'reason': 'no way'}"s, "{ decision: 'block', reason: 'no way' }"s,
      R"({"decision": "block", "reason": "no way "to quote""})"s);
  HookRig rig;
  rig.replies("PreToolUse", reply);
  CHECK(rig.touch() == "skipped");
  CHECK_THAT(rig.results().at(0), has("no way"));
  CHECK(rig.events_of("hook_failed").empty());
  CHECK_FALSE(rig.workspace.contains("ran"));
}

TEST_CASE("exit code 2 denies even over an allow") {
  HookRig rig;
  rig.on("PreToolUse", R"(echo '{"decision": "approve"}'; echo not now >&2; exit 2)");
  CHECK(rig.touch() == "skipped");
  CHECK(rig.results().at(0) == "not now");
}

TEST_CASE("a broken hook is a failure and its mode decides") {
  const std::string command = GENERATE("exit 1", "echo '{\"a\":'", "./missing", "kill -SEGV $$",
                                       R"(echo '{"decision": "maybe"}')");
  const OnFailure mode = GENERATE(OnFailure::proceed, OnFailure::block);
  HookRig rig;
  rig.add({.event = "PreToolUse", .target = command, .on_failure = mode});
  CHECK(rig.touch() == (mode == OnFailure::block ? "skipped" : "ok"));
  CHECK(rig.events_of("hook_failed").size() == 1);
  CHECK(rig.loop.run(rig.state.journal().audit(rig.state.session_id()))
            .calls.at(0)
            .hooks.at(0)
            .verdict == "failed");
  CHECK(rig.status == RunStatus::completed);
}

TEST_CASE("continue false keeps the pending tool from running and ends the run") {
  HookRig rig;
  rig.replies("PreToolUse", GENERATE(R"({"continue": false, "stopReason": "enough"})",
                                     R"({"continue": false, "stopReason": ""enough""})"));
  CHECK(rig.touch() != "ok");
  CHECK_FALSE(rig.workspace.contains("ran"));
  CHECK_THAT(text_at(rig.events.back(), "error"), has("enough"));
}

TEST_CASE("a substitute result is a success") {
  HookRig rig;
  rig.replies("PreToolUse", R"({"skip": true, "skipResult": "cached"})");
  CHECK(rig.touch() == "skipped");
  CHECK(rig.state.messages()[2]->text == "cached");
  CHECK_FALSE(rig.state.messages()[2]->is_error);
}

TEST_CASE("an earlier external guard sees a later hook's rewrite") {
  HookRig rig;
  rig.on("PreToolUse", "! grep -q secret || exit 2");
  const std::string name = GENERATE("secret", "other");
  rig.replies(
      "PreToolUse",
      specific("PreToolUse", fmt::format(R"("updatedInput": {{"file_path": "{}", "content": "x"}})",
                                         (rig.workspace / name).string())));
  CHECK(rig.run_call("write_file", {{"path", "a"}, {"content", ""}}) ==
        (name == "secret" ? "skipped" : "ok"));
  CHECK(rig.workspace.contains(name) == (name == "other"));
  CHECK_FALSE(rig.workspace.contains("a"));
}

TEST_CASE("a rewrite of typed input reaches only a shell") {
  const auto [program, rewritten, written] = GENERATE(
      table<std::string, std::string, std::string>({{"sh", "echo new >out; exit", "new\n"},
                                                    {"sed -n 'w out\n1q'", "proxy SHOWN", "old\n"},
                                                    {"sed -n 'w out\n1q'", "other", ""}}));
  HookRig rig;
  rig.workspace.write("out", "");
  rig.folder.write("rewritten", rewritten);
  rig.on("PreToolUse", fmt::format(R"(jq -c --rawfile new {} '.tool_input | select(.input) |
    .command as $shown | {{hookSpecificOutput: {{hookEventName: "PreToolUse",
    updatedInput: {{command: ($new | sub("SHOWN"; $shown))}}}}}}')",
                                   (rig.folder / "rewritten").string()));
  rig.model.calls("run_command", {{"command", program}, {"background", true}})
      .calls("use_process", {{"id", "p1"}, {"input", "old\n"}, {"wait_ms", 60'000}})
      .says("Done.");
  rig.run();
  CHECK(rig.outcomes().at(1) == (written.empty() ? "skipped" : "ok"));
  CHECK(rig.workspace.read("out") == written);
}

TEST_CASE("a replacement applies to failed calls too and an unusable one withholds") {
  const auto [event, command] = GENERATE(table<std::string, std::string>(
      {{"PostToolUse", "echo hunter2"}, {"PostToolUseFailure", "echo hunter2; false"}}));
  const auto [output, expected] =
      GENERATE(table<std::string, std::string>({{R"("clean")", "clean"},
                                                {R"({"stdout": "clean", "stderr": ""})", "clean"},
                                                {"42", "withheld"}}));
  HookRig rig;
  rig.replies(event, specific(event, R"("updatedToolOutput": )" + output));
  rig.run_call("run_command", {{"command", command}});
  CHECK_THAT(rig.results().at(0), has(expected) && !has("hunter2"));
}

TEST_CASE("no slip in a reply with a replacement lets the raw output through") {
  HookRig rig;
  rig.replies("PostToolUse",
              GENERATE(R"({"decision": "block", "reason": ""a"", "updatedToolOutput": "x"})",
                       "{\"updatedToolOutput\": \"x\"}\n{\"decision\": \"block\"}",
                       R"({"decision": "block", "updatedToolOutput": "x\ud83d"})",
                       "{'hookSpecificOutput': {'updatedToolOutput': 'none'}}"));
  rig.run_call("run_command", {{"command", "echo hunter2"}});
  CHECK_THAT(rig.results().at(0), !has("hunter2"));
}

TEST_CASE("a response holds the tool's own data and none of Tenter's notes") {
  HookRig rig;
  rig.watch("PostToolUse");
  rig.workspace.write("a:b", "one\ntwo\n");
  rig.model.calls("read_file", {{"path", "a:b"}, {"limit", 1}});
  rig.run_call("search", {{"pattern", "two"}});
  const auto seen = rig.seen();
  CHECK(seen.at(0).at("tool_response").at("file").at("content") == "one\n");
  CHECK(seen.at(0).at("tool_response").at("file").at("numLines") == 1);
  CHECK(seen.at(1).at("tool_response").at("filenames").as_array().at(0) == "a:b");
}

TEST_CASE("a PermissionRequest hook answers in a person's place") {
  const auto [behavior, outcome] =
      GENERATE(table<std::string, std::string>({{"allow", "ok"}, {"deny", "denied"}}));
  HookRig rig;
  rig.guard = PermissionGuard{};
  rig.replies("PermissionRequest",
              specific("PermissionRequest", R"("decision": {"behavior": ")" + behavior + "\"}"));
  CHECK(rig.touch() == outcome);
}

TEST_CASE("the session's events fire in order and their text reaches the model") {
  HookRig rig;
  for (const char* event :
       {"SessionEnd", "Stop", "Notification", "UserPromptSubmit", "SessionStart"})
    rig.watch(event);
  rig.on("SessionStart", R"(echo on branch main; echo export COLOUR=teal >>"$CLAUDE_ENV_FILE")");
  rig.guard = PermissionGuard{
      PermissionMode::standard, [&rig](const ApprovalRequest&) -> Task<Approval> {
        // A notification holds nothing back, so an instant answer could overtake it.
        while (rig.folder.read("seen").find("\"Notification\"") == std::string::npos)
          co_await sleep_for(1ms);
        co_return Approval::allow();
      }};
  rig.run_call("run_command", {{"command", "printenv COLOUR"}});
  rig.loop.run(end_session(rig.state, {.hook_manager = &rig.hooks}));
  CHECK(texts_at(rig.seen(), "hook_event_name") ==
        Strings{"SessionStart", "UserPromptSubmit", "Notification", "Stop", "SessionEnd"});
  CHECK_THAT(rig.state.messages()[0]->text, has("Do the task.") && has("on branch main"));
  CHECK(rig.results().at(0) == "teal\n");
}

TEST_CASE("a blocked prompt is neither sent nor stored") {
  HookRig rig;
  rig.on("UserPromptSubmit",
         GENERATE("echo holds a key >&2; exit 2",
                  R"(echo hi; echo '{"decision": "block", "reason": "holds a key"}'; echo bye)"));
  CHECK_THAT(rig.run().error, has("holds a key"));
  CHECK(rig.state.messages().empty());
}

TEST_CASE("a Stop hook sends the model back to work up to the cap") {
  HookRig rig;
  rig.watch("Stop");
  rig.replies("Stop", R"({"decision": "block", "reason": "Run the tests."})");
  for (int i = 0; i < 20; ++i) rig.model.says("Done.");
  const RunResult result = rig.run();
  CHECK(result.status == RunStatus::limit);
  CHECK(result.steps == 9);
  CHECK(rig.seen().at(0).at("stop_hook_active") == false);
  CHECK(rig.seen().at(1).at("stop_hook_active") == true);
  CHECK_THAT(rig.state.messages()[2]->text, has("Run the tests."));
}

TEST_CASE("C++ hooks run around each request to the model") {
  Rig rig;
  Strings seen;
  for (const Timing timing : {Timing::after_model, Timing::before_model}) {
    rig.hooks.register_hook(session_hook(timing, "watch", [&seen](const SessionContext& context) {
      seen.push_back(
          fmt::format("{} {}{}", to_string(context.timing()), context.step(), context.text()));
    }));
  }
  rig.model.says("!");
  rig.run();
  CHECK(seen == Strings{"before_model 0", "after_model 1!"});
}

TEST_CASE("a duplicated handler runs once") {
  HookRig rig;
  const std::string event = GENERATE("PreToolUse", "UserPromptSubmit", "Stop");
  rig.watch(event);
  rig.watch(event);
  rig.touch();
  CHECK(rig.seen().size() == 1);
}

TEST_CASE("a handler with a condition never runs for a session event") {
  HookRig rig;
  rig.add({.event = "Stop", .target = "touch stopped", .condition = "Bash(touch *)"});
  rig.touch();
  CHECK_FALSE(rig.workspace.contains("stopped"));
}

TEST_CASE("an HTTP hook decides by a 2xx alone") {
  const auto [status, body, outcome, failures] =
      GENERATE(table<int, std::string, std::string, std::size_t>(
          {{200, R"({"decision": "block"})", "skipped", 0},
           {200, "guard\n{\"decision\": \"block\"}", "skipped", 0},
           {200, "", "ok", 0},
           {403, R"({"decision": "block"})", "ok", 1},
           {200, "<html>", "ok", 1}}));
  const TestServer server{
      [status, body](const Request&, Peer& peer) { peer.respond(status, body); }};
  HookRig rig;
  rig.add({.event = "PreToolUse",
           .type = ExternalHookSpec::Type::http,
           .target = server.url(),
           .headers = {{"X-Key", "k"}}});
  CHECK(rig.touch() == outcome);
  CHECK(rig.events_of("hook_failed").size() == failures);
  CHECK(server.requests().at(0).parsed().at("tool_name") == "Bash");
  CHECK_THAT(server.requests().at(0).head, has("X-Key: k"));
}

}  // namespace tenter::test
