#include "async/task_group.hpp"
#include "mcp/input_schema.hpp"
#include "mcp/result_text.hpp"
#include "support/mcp_rig.hpp"
#include "support/test_server.hpp"

namespace tenter::test {
namespace {

const json::object own_pid{{"code", "os.getpid()"}};

Task<> run_session(Model& model, RunOptions options, std::set<std::string>& results) {
  AgentState state{"Go."};
  co_await run_agent(state, model, {}, std::move(options));
  results.insert(state.messages()[2]->text);
}

Task<std::set<std::string>> results_of_many(Model& model, RunOptions options) {
  std::set<std::string> results;
  TaskGroup group{co_await asio::this_coro::executor};
  for (int i = 0; i < 50; ++i) group.spawn(run_session(model, options, results));
  co_await group.join();
  co_return results;
}

}  // namespace

TEST_CASE("each kind of MCP server is met in its own generation") {
  const auto [modes, version] =
      GENERATE(table<Strings, std::string>({{{"stateless"}, "2026-07-28"},
                                            {{"stateless", "slow"}, "2026-07-28"},
                                            {{"handshake"}, "2025-06-18"},
                                            {{"chatty"}, "2025-06-18"},
                                            {{"ignores-probe"}, "2025-06-18"},
                                            {{"leaves-at-probe"}, "2025-06-18"}}));
  CAPTURE(modes);
  McpRig rig;
  rig.use(rig.test_server(modes));
  rig.model.calls("mcp__s__echo", {{"text", "你好"}}).says("Done.");

  CHECK(rig.run().text == "Done.");
  CHECK(rig.results() == Strings{"echo: 你好"});
  CHECK(rig.status().protocol_version == version);
  CHECK(rig.status().tools.size() == 7);
  CHECK(rig.log.text().empty() == (modes[0] != "chatty"));
  rig.close();
  CHECK(rig.logged("left") == 1);
}

TEST_CASE("an MCP tool's hint gives it a kind and no trust") {
  McpRig rig;
  rig.use(rig.test_server());
  std::optional<Invocation> seen;
  rig.hooks.register_hook(before_tool("watch", [&](const Invocation& call) { seen = call; }));
  rig.model.calls("mcp__s__echo", {{"text", "a"}}).says("Done.");
  rig.run();
  CHECK(seen.value().kind() == ToolKind::read);
  CHECK(seen.value().effects().unknown);
  rig.close();
}

TEST_CASE("an MCP server's pings are answered and its other requests refused") {
  McpRig rig;
  rig.use(rig.test_server());
  rig.status();
  rig.close();
  CHECK(rig.logged("answered 0 True") == 1);
  CHECK(rig.logged("answered r False") == 1);
}

TEST_CASE("an MCP call takes the path of every call") {
  McpRig rig;
  rig.use(rig.test_server());
  const std::string token = "ghp_" + repeat("a1B2", 9);
  rig.model.calls("mcp__s__echo", {{"text", 5}})
      .calls("mcp__s__echo", {{"text", token}})
      .says("Done.");

  SECTION("its schema, and redaction") {
    rig.hooks.register_hook(redact_secrets_hook());
    rig.run();
    CHECK_THAT(rig.results().at(0), has("Invalid arguments"));
    CHECK_THAT(rig.results().at(1), has("echo: ") && !has(token));
    CHECK(rig.logged("tools/call") == 1);
  }
  SECTION("permission, whatever the server hints") {
    rig.guard = PermissionGuard{
        GENERATE(PermissionMode::standard, PermissionMode::accept_edits, PermissionMode::plan)};
    rig.run();
    CHECK(rig.outcomes() == Strings{"error", "denied"});
    CHECK(rig.logged("tools/call") == 0);
  }
  SECTION("a server that is denied as a whole never starts") {
    rig.guard = PermissionGuard{PermissionMode::bypass, {}, {.deny = {"mcp__s"}}};
    rig.run();
    CHECK(!rig.workspace.contains("log"));
  }
}

TEST_CASE("the model hears of a changed list of tools at its next step") {
  McpRig rig;
  rig.use(rig.test_server({GENERATE("stateless", "handshake")}));
  const TestServer server{
      in_turn({call_reply("mcp__s__offer", R"({"tools": [{"name": "new.one"}]})"),
               call_reply("mcp__s__new_one", "{}"), text_reply("Done.")})};
  ChatCompletionsModel model{{.model = "m", .base_url = server.url()}};
  rig.options.system_prompt = "Be brief.";
  rig.run(model);

  CHECK(rig.outcomes() == Strings{"ok", "ok"});
  CHECK_THAT(server.requests().at(0).body, !has(R"("name":"mcp__s__new_one")"));
  CHECK_THAT(server.requests().at(1).body, has(R"("name":"mcp__s__new_one")") && has("Be brief."));
}

TEST_CASE("MCP names become plain and distinct") {
  McpRig rig;
  rig.use(rig.test_server());
  const Strings names{
      "a.b", "a_b", "a/b", "查询", "写入", repeat("x", 100) + "1", repeat("x", 100) + "2"};
  json::array tools;
  for (const std::string& name : names) tools.emplace_back(json::object{{"name", name}});
  rig.ask("offer", {{"tools", tools}});

  std::set<std::string> seen;
  for (const McpTool& listed : rig.status().tools) {
    CHECK_THAT(listed.tool.name(), Catch::Matchers::Matches("mcp__s__[A-Za-z0-9_-]+"));
    CHECK(seen.insert(listed.tool.name()).second);
  }
  CHECK(seen.contains("mcp__s__a_b"));
  for (const std::string& name : names) CHECK(rig.ask(name).text == name + ": None");
  CHECK(McpServer{{.name = "my db__prod.", .command = "x"}}.prefix() == "mcp__my_db_prod__");
  CHECK(McpServer{{.name = "数据", .command = "x"}}.prefix() !=
        McpServer{{.name = "文件", .command = "x"}}.prefix());
}

TEST_CASE(
    "a stored call and a deny rule with a short name of release 1.0.0 still find their tool") {
  McpRig rig;
  const auto use = [&](const char* server, const char* tool) {
    McpServerSpec spec = rig.test_server();
    spec.name = server;
    spec.env["MORE_TOOLS"] = tool;
    rig.options.mcp_servers = {McpServer{std::move(spec)}};
  };
  SECTION("the call") {
    use("github-enterprise-production", "delete_repository_environment_secret");
    rig.model.calls("mcp__github-enterprise-production__delete_repository_en-cb17d545")
        .says("Done.");
    rig.run();
    CHECK(rig.outcomes() == Strings{"ok"});
  }
  SECTION("the rule, whose digests are of names with dots") {
    use("the.github.enterprise.server.of.our.company", "repository.environment.secret.delete");
    rig.guard = PermissionGuard{
        PermissionMode::bypass,
        {},
        {.deny = {"mcp__the_github_enterprise_s-8b7bb355__repository_envir-ae11ae02"}}};
    rig.model
        .calls(
            "mcp__the_github_enterprise_server_of_our_company__repository_environment_secret_"
            "delete")
        .says("Done.");
    rig.run();
    CHECK(rig.logged("tools/list") > 0);
    CHECK(rig.logged("tools/call") == 0);
  }
}

TEST_CASE("any schema of an MCP server is safe to check against") {
  const auto [schema, good, bad] = GENERATE(table<std::string, std::string, std::string>({
      {R"({"allOf": [{"$ref": "#"}], "required": ["a"]})", R"({"a": 1})", "{}"},
      {R"({"properties": {"a": {"$ref": "#/$defs/n"}}, "$defs": {"n": {"type": "object", "properties": {"a": {"$ref": "#/$defs/n"}}}}})",
       R"({"a": {"a": {}}})", R"({"a": 1})"},
      {R"({"properties": {"a": {"$ref": "http://127.0.0.1:1/x"}}, "required": ["a"]})",
       R"({"a": 1})", "{}"},
      {R"({"properties": {"a": {"type": "array", "prefixItems": [{}], "items": false}}})",
       R"({"a": [1]})", R"({"a": 1})"},
      {R"({"properties": {"a": {"oneOf": [{"type": "string", "format": "date"}, {"type": "string", "format": "uri"}]}}})",
       R"({"a": "2026-01-01"})", R"({"a": 1})"},
      {R"({"properties": {"a": {"type": "string", "maxLength": 2}}})", R"({"a": "汉字"})",
       R"({"a": "abc"})"},
      {R"({"properties": {"a": {"type": "whatever"}}})", R"({"a": 1})", ""},
  }));
  CAPTURE(schema);
  McpRig rig;
  rig.use(rig.test_server());
  rig.ask("offer", object_of(R"({"tools": [{"name": "t", "inputSchema": )" + schema + "}]}"));
  CHECK(rig.ask("t", object_of(good)).text == "t: None");
  if (!bad.empty()) CHECK_THAT(rig.ask("t", object_of(bad)).text, has("Invalid arguments"));
}

TEST_CASE("the references of an MCP schema are spelled out only so far") {
  const json::object schema =
      object_of(R"({"$defs": {"e": {"enum": [)" + repeat(R"("some name",)", 1000) +
                R"(0]}}, "allOf": [)" + repeat(R"({"$ref": "#/$defs/e"},)", 2000) + "{}]}");
  CHECK(json::serialize(mcp::checkable_part(schema)).size() < 2'000'000);
}

TEST_CASE("an MCP result reaches the model as text and images") {
  McpRig rig;
  rig.use(rig.test_server());
  const auto shown = [&](const char* result) { return rig.ask("reply", object_of(result)).text; };

  CHECK(rig.ask("reply",
                object_of(R"({"isError": true, "content": [{"type": "text", "text": "No."}]})"))
            .is_error);
  CHECK(shown(R"({"structuredContent": {"a": 1}})") == R"({"a":1})");
  CHECK(
      shown(
          R"({"structuredContent": {"a": 1}, "content": [{"type": "text", "text": "{ \"a\": 1 }"}]})") ==
      R"({ "a": 1 })");
  CHECK(
      shown(R"({"structuredContent": {"a": 1}, "content": [{"type": "text", "text": "One."}]})") ==
      "One.\n{\"a\":1}");
  CHECK_THAT(shown(R"({"content": [{"type": "image", "mimeType": "image/png", "data": "QUJDRA=="},
                                  {"type": "resource", "resource": {"uri": "x:a", "text": "Inside."}},
                                  {"type": "resource", "resource": {"uri": "x:b", "blob": "QUJD"}},
                                  {"type": "resource_link", "name": "c", "uri": "x:c"}, {"type": "smell"}]})"),
             has("An image is left out: it is no PNG") && has("x:a]\nInside.") &&
                 has("x:b (3 bytes) is left out") && has("x:c") && has("\"smell\" is left out") &&
                 !has("QUJD"));
  const Image image = Image::from_file(TENTER_SOURCE_DIR "/tests/data/images/small.png");
  json::array blocks(20, json::object{{"type", "image"}, {"data", image.base64()}});
  blocks.insert(blocks.begin(),
                json::object{{"type", "resource"},
                             {"resource", {{"mimeType", "x/y"}, {"blob", image.base64()}}}});
  const ToolResult pictures = rig.ask("reply", {{"content", blocks}});
  CHECK(pictures.images.size() == 20);
  CHECK_THAT(pictures.text, has("[Image 1: image/png, 30 x 20 pixels.]") && has("at most 20"));
  CHECK(rig.ask("python", {{"code", R"('a\ud83d \\ud83d \ud83d\ude00')"}}).text ==
        "a\uFFFD \\ud83d 😀");
}

TEST_CASE("a long MCP list that comes as blocks and as structure is read in linear time") {
  constexpr std::size_t count = 50'000;
  json::object result;
  result["content"] = json::array(count, object_of(R"({"type": "text", "text": "row"})"));
  result["structuredContent"] = json::array(count, json::value("row"));
  CHECK(mcp::read_result(result).text ==
        repeat("row\n", count) + json::serialize(result.at("structuredContent")));
}

TEST_CASE("an MCP server that cannot start costs a warning and not the run") {
  McpRig rig;
  const auto [spec, complaint] = GENERATE(table<McpServerSpec, std::string>({
      {{.command = "no-such-program"}, "no-such-program"},
      {{.command = "sh", .args = {"-c", "echo no licence >&2; exit 3"}},
       "exit code 3), saying: no licence"},
      {{.command = "sleep", .args = {"3600"}, .start_timeout = 100ms},
       "did not list its tools in 100 ms"},
      {{.command = "yes"}, "kept printing"},
      {{.command = "cat", .args = {"/dev/zero"}}, "over 16 MiB"},
      {{.command = "cat"}, "Method not found"},
      {{.command = python, .args = {mcp_server_script, "ancient"}}, "1999-01-01"},
      {{.command = python, .args = {mcp_server_script, "endless"}}, "1,000 tools"},
  }));
  rig.use(spec);
  rig.model.calls("list_files").says("Done.");

  CHECK(rig.run().status == RunStatus::completed);
  CHECK_THAT(rig.log.text(),
             has("MCP server s failed, so its tools are missing") && has(complaint));
}

TEST_CASE("an MCP server that fails a call is not asked twice and serves the next") {
  const auto [tool, args, complaint, starts] =
      GENERATE(table<std::string, std::string, std::string, int>({
          {"die", "{}", "out of luck", 2},
          {"freeze", "{}", "did not answer in 1 s", 2},
          {"hang", "{}", "did not answer in 1 s", 1},
          {"reply", R"({"a":)" + repeat("[", 70) + repeat("]", 70) + "}", "nests over 64", 1},
      }));
  McpRig rig;
  McpServerSpec spec = rig.test_server();
  spec.call_timeout = 1s;
  rig.use(spec);

  json::parse_options deep;
  deep.max_depth = 100;
  const ToolResult result = rig.ask(tool, json::parse(args, {}, deep).as_object());
  CHECK(result.is_error);
  CHECK_THAT(result.text, has(complaint) && has("not sent again"));
  CHECK(rig.ask("echo", {{"text", "again"}}).text == "echo: again");
  CHECK(rig.logged("tools/call") == 2);
  CHECK(rig.logged("started") == starts);
}

TEST_CASE("cancelling a run reaches the MCP server") {
  McpRig rig;
  rig.use(rig.test_server({GENERATE("stateless", "handshake")}));
  rig.model.calls("mcp__s__hang");
  rig.emitter.subscribe([&](const Event& event) {
    if (event.type == EventType::tool_started) rig.loop.cancel();
  });

  CHECK(rig.run().status == RunStatus::cancelled);
  rig.ask("echo", {{"text", "after"}});
  CHECK(rig.logged("notifications/cancelled") == 1);
}

TEST_CASE("an MCP server that is stuck in a cancelled call is replaced") {
  McpRig rig;
  rig.use(rig.test_server());
  rig.model.calls("mcp__s__freeze");
  rig.emitter.subscribe([&](const Event& event) {
    if (event.type == EventType::tool_started) rig.loop.cancel();
  });
  rig.run();
  CHECK(rig.ask("echo", {{"text", "after"}}).text == "echo: after");
  CHECK(rig.logged("started") == 2);
}

TEST_CASE("a run goes on with the old list while a busy MCP server owes the new one") {
  McpRig rig;
  McpServerSpec spec = rig.test_server({"lists-once"});
  spec.start_timeout = 1h;
  rig.use(spec);
  rig.model.calls("mcp__s__offer", {{"tools", json::array{}}})
      .calls("mcp__s__echo", {{"text", "a"}})
      .says("Done.");
  CHECK(rig.run().text == "Done.");
  CHECK(rig.outcomes() == Strings{"ok", "ok"});
}

TEST_CASE("an MCP message may have blanks inside its braces") {
  McpRig rig;
  rig.use(rig.test_server());
  const char* code = R"(print('{ "jsonrpc": "2.0", "id": %d, "result": %s }' % )"
                     R"((request['id'], json.dumps(said('Spaced.'))), flush=True))";
  CHECK(rig.ask("python", {{"code", code}}).text == "Spaced.");
}

TEST_CASE("an MCP error of any shape is an error") {
  McpRig rig;
  rig.use(rig.test_server());
  const ToolResult result = rig.ask("python", {{"code", "send(id=request['id'], error='locked')"}});
  CHECK(result.is_error);
  CHECK_THAT(result.text, has("locked"));
}

TEST_CASE("a run can be cancelled while its MCP server starts") {
  McpRig rig;
  rig.use({.command = "sleep", .args = {"3600"}, .start_timeout = 1h});
  rig.emitter.subscribe([&](const Event& event) {
    if (event.type == EventType::run_started) rig.loop.cancel();
  });
  CHECK(rig.run().status == RunStatus::cancelled);
  rig.close();
  CHECK(rig.log.text().empty());
}

TEST_CASE("sessions share an MCP server that starts lazily and ends with its owner") {
  std::optional<McpRig> rig{std::in_place};
  rig->use(rig->test_server());
  rig->loop.run(sleep_for(50ms));
  CHECK(!rig->workspace.contains("log"));
  rig->model.calls("mcp__s__python", own_pid).says("Done.");
  const auto pids = rig->loop.run(results_of_many(rig->model, rig->options));
  REQUIRE(pids.size() == 1);

  SECTION("closed") {
    rig->close();
  }
  SECTION("dropped") {
    rig->options.mcp_servers.clear();
    rig->loop.io().run();
  }
  SECTION("with its loop") {
    rig.reset();
  }
  CHECK(process_ends(*pids.begin()));
}

TEST_CASE("an empty MCP cursor leads to the next page, if there is one") {
  McpRig rig;
  rig.use(rig.test_server({GENERATE("empty-cursor", "ends-with-empty-cursor")}));
  CHECK(rig.status().tools.size() == 7);
  CHECK(rig.log.text().empty());
}

TEST_CASE("an MCP server gets the basic variables and its own") {
  const ScopedVariable secret{"OPENAI_API_KEY", "sk-ours"};
  const ScopedVariable proxy{"HTTPS_PROXY", "http://127.0.0.1:1"};
  const ScopedVariable exempt{"no_proxy", "none.test"};
  McpRig rig;
  McpServerSpec spec = rig.test_server();
  spec.env["TERM"] = "own";
  rig.use(spec);
  CHECK_THAT(rig.ask("python", {{"code", "open('/proc/self/environ').read()"}}).text,
             has("PATH=") && has("TERM=own") && !has("TERM=dumb") && !has("sk-ours") &&
                 has("HTTPS_PROXY=http://127.0.0.1:1") && has("no_proxy=none.test"));
}

}  // namespace tenter::test
