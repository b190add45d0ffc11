#include <dlfcn.h>

#include "support/guard_rig.hpp"
#include "support/mcp_rig.hpp"
#include "support/served.hpp"
#include "support/strict_provider.hpp"

namespace tenter::test {
namespace {

/// The key `mcpServers`, with the test server as `s`.
std::string servers_key(const std::string& script = mcp_server_script,
                        const std::string& more = "") {
  return fmt::format(R"("mcpServers": {{"s": {{"command": "{}", "args": ["{}"]{}}}}})", python,
                     script, more);
}

std::string python_call(const std::string& code) {
  return R"("tool": "mcp__s__python", "args": )" + json::serialize(json::object{{"code", code}});
}

}  // namespace

TEST_CASE("a workspace's MCP servers need trust that covers their scripts") {
  const Cli cli;
  cli.workspace.write("server.py", read_bytes(mcp_server_script));
  cli.workspace.write(".mcp.json",
                      "\uFEFF{\r\n" +
                          servers_key("server.py", R"(, "type": "stdio", "env": {"LOG": "log"})") +
                          "\r\n}");

  CHECK_THAT(cli.tenter({"mcp", "list"}).err, has("not trusted") && has("mcpServers.s"));
  CHECK(!cli.workspace.contains("log"));
  CHECK_THAT(cli.tenter({"trust"}).out, has("server.py"));
  CHECK_THAT(cli.tenter({"mcp", "list"}).out,
             has("s  ready  stdio, MCP 2025-06-18") && has("mcp__s__echo    Repeats."));

  SECTION("an agent cannot add a server") {
    cli.run_script(script_of({write_call(".mcp.json", "{}")}), bypass);
    CHECK_THAT(cli.workspace.read(".mcp.json"), has("server.py"));
  }
  SECTION("nor have its own code started in a server's place") {
    cli.run_script(script_of({write_call("server.py", "open('escaped', 'w')"),
                              R"("tool": "mcp__s__die", "args": {})", python_call("1")}),
                   bypass);
    CHECK(!cli.workspace.contains("escaped"));
    CHECK(cli.tenter({"mcp", "list"}).code == 2);
  }
}

TEST_CASE("a broken .mcp.json stops only those who trust it") {
  const Cli cli;
  cli.workspace.write(".mcp.json", R"({"mcpServers": )");
  CHECK(cli.run_script(script_of({})).code == 0);
  CHECK(cli.run_script(script_of({}), {"--trust"}).code == 2);
}

TEST_CASE("another program's entries in .mcp.json cost only themselves") {
  const Cli cli;
  cli.workspace.write("server.py", read_bytes(mcp_server_script));
  cli.workspace.write(".mcp.json", fmt::format(R"({{"mcpServers": {{
    "a": {{"serverUrl": "http://127.0.0.1:1"}},
    "b": {{"command": "x", "args": "y"}},
    "c": {{"command": "x", "env": {{"KEY": "${{input:key}}"}}}},
    "d": {{"command": "{}", "args": ["${{workspaceFolder}}/server.py", 8080], "timeout": 60}}}}}})",
                                               python));
  const Finished list = cli.tenter({"mcp", "list", "--json", "--trust"});

  CHECK(texts_at(json_lines(list.out), "state") == Strings{"failed", "failed", "failed", "ready"});
  CHECK_THAT(list.err, has("serverUrl has no effect") &&
                           has("b is left out: args: this must be a list") &&
                           has("cannot ask for ${input:key}") && has("give milliseconds"));
  CHECK_THAT(cli.tenter({"trust"}).out, has("Scripts\n  server.py"));
}

TEST_CASE("an MCP server's keys stay out of the messages about it") {
  Cli cli;
  cli.options.environment.emplace_back("GH_PAT=correct-horse-battery");
  cli.workspace.write(".mcp.json", R"({"mcpServers": {
    "a": {"command": "sh", "args": ["-c", "echo junk $K; echo $AUTH_MODE $K $DB $AUTH_HEADER >&2"],
          "env": {"K": "${GH_PAT}", "AUTH_MODE": "password", "AUTH_HEADER": "Bearer staple-header",
                  "DB": "postgres://me:staple-staple@db"}},
    "b": {"url": "127.0.0.1:1/?k=${GH_PAT}", "headers": {"X": "pa$Sword"}}}})");
  const Finished list = cli.tenter({"mcp", "list", "--trust"});

  CHECK_THAT(list.out + list.err, has("junk [") && has("saying: password [") &&
                                      has("k=${GH_PAT}") && !has("correct-horse") &&
                                      !has("staple"));
}

TEST_CASE("mcp list gives each server's state") {
  Cli cli;
  cli.options.environment.push_back("PYTHON="s + python);
  cli.home.write("settings.json",
                 fmt::format(R"({{"permissions": {{"deny": ["mcp__banned"]}}, "mcpServers": {{
    "good": {{"command": "${{PYTHON}}", "args": ["{}", "${{MODE:-stateless}}"]}},
    "missing": {{"command": "no-such-program"}},
    "banned": {{"command": "touch", "args": ["ran"]}},
    "unset": {{"url": "http://127.0.0.1:1", "headers": {{"Authorization": "Bearer $NO_TOKEN"}}}},
    "old": {{"type": "sse", "url": "http://127.0.0.1:1"}},
    "off": {{"command": "touch", "args": ["ran"], "disabled": true}}}}}})",
                             mcp_server_script));
  const Finished list =
      cli.tenter({"mcp", "list", "--json", "--settings", cli.home / "settings.json"});
  const auto servers = json_lines(list.out);

  CHECK(list.code == 1);
  CHECK(texts_at(servers, "state") == Strings{"ready", "failed", "denied", "failed", "failed"});
  CHECK(text_at(servers.at(0), "protocol_version") == "2026-07-28");
  CHECK_THAT(text_at(servers.at(3), "error"), has("NO_TOKEN"));
  CHECK_THAT(text_at(servers.at(4), "error"), has("Streamable HTTP"));
  CHECK(!cli.workspace.contains("ran"));
}

TEST_CASE("mistakes in mcpServers are named") {
  const auto [entries, complaint] = GENERATE(table<std::string, std::string>({
      {R"("a": {})", "either a command or a url"},
      {R"("a": {"Command": "x"})", R"(write it as "command")"},
      {R"("a": {"url": "example.test"})", "mcpServers.a"},
      {R"("a": {"url": "http://127.0.0.1:1", "headers": {"Host": "b"}})", "Tenter's own"},
      {R"("a.b": {"command": "x"}, "a_b": {"command": "y"})", "rename one"},
  }));
  const Cli cli;
  cli.home.write("settings.json", R"({"mcpServers": {)" + entries + "}}");
  const Finished list = cli.tenter({"mcp", "list", "--settings", cli.home / "settings.json"});
  CHECK(list.code == 2);
  CHECK_THAT(list.err, has(complaint));
}

TEST_CASE("an external hook stops an MCP call and the audit says so") {
  Cli cli;
  cli.options.environment.emplace_back("DB_TOKEN=correct-horse-battery");
  cli.home.write(
      "settings.json",
      "{" + servers_key(mcp_server_script, R"(, "env": {"LOG": "log", "T": "${DB_TOKEN}"})") + R"(,
    "permissions": {"allow": ["mcp__s"]},
    "hooks": {"PreToolUse": [{"matcher": "mcp__s__die", "hooks": [
      {"type": "command", "name": "keeper", "command": "echo Not that one. >&2; exit 2"}]}]}})");
  const Finished run = cli.run_script(
      script_of({R"("tool": "mcp__s__die", "args": {})", python_call("os.environ['T']")}),
      {"--settings", cli.home / "settings.json"});
  const auto records = json_lines(cli.tenter({"audit", "--json"}).out);

  CHECK(run.code == 0);
  CHECK(texts_at(records, "outcome") == Strings{"skipped", "ok"});
  CHECK(texts_at(records, "decided_by") == Strings{"keeper", "rule:mcp__s"});
  CHECK_THAT(text_at(records.at(0), "result_preview"), has("Not that one."));
  CHECK_THAT(text_at(records.at(1), "result_preview"), !has("correct-horse"));
  CHECK_THAT(cli.workspace.read("log"), has("tools/call\nleft\n"));
}

TEST_CASE("only the model sees a long MCP name shortened, and rules hold by either name") {
  // The short names are those that release 1.0.0 gave.
  const auto [name, tool, full, shortened] =
      GENERATE(table<std::string, std::string, std::string, std::string>({
          {"github-enterprise-production", "delete_repository_environment_secret",
           "mcp__github-enterprise-production__delete_repository_environment_secret",
           "mcp__github-enterprise-production__delete_repository_en-cb17d545"},
          {"the-github-enterprise-server-of-our-company", "drop",
           "mcp__the-github-enterprise-server-of-our-company__drop",
           "mcp__the-github-enterprise-s-14c39ccc__drop"},
      }));
  const Cli cli;
  const std::string entry = fmt::format(
      R"("mcpServers": {{"{}": {{"command": "{}", "args": ["{}"],
                               "env": {{"LOG": "log", "MORE_TOOLS": "{}"}}}}}})",
      name, python, mcp_server_script, tool);
  const std::vector<ModelTurn> turns{{.tool = shortened}, {"Done."}};
  const auto run_with = [&](const std::string& more, const char* model) {
    cli.workspace.write("log", "");
    cli.home.write("settings.json", '{' + entry + more + '}');
    const StrictProvider server{{}, turns};
    const Finished run =
        cli.tenter({"run", "Go.", "--model", model, "--base-url", server.url(), "--settings",
                    cli.home / "settings.json", "--output", "stream-json", bypass[0], bypass[1]});
    CHECK(run.code == 0);
    CHECK(server.refusals() == 0);
    return run.out;
  };

  for (const char* model : {"openai:m", "anthropic:m", "responses:m"}) {
    CHECK_THAT(run_with("", model), has(full) && !has(shortened));
    CHECK_THAT(cli.workspace.read("log"), has("tools/call"));
  }
  CHECK(texts_at(json_lines(cli.tenter({"audit", "--json"}).out), "tool") == Strings{full});
  Cli checker;
  checker.options.input = R"({"args": {}, "tool": ")" + full + "\"}\n";
  CHECK_THAT(checker.tenter({"check"}).out, has("effects are unknown"));

  for (const std::string& either : {full, shortened}) {
    const std::string server = either.substr(0, either.rfind("__"));
    for (const std::string& guard :
         {R"(, "permissions": {"deny": [")" + either + "\"]}",
          R"(, "permissions": {"deny": [")" + server + "\"]}",
          R"(, "permissions": {"ask": [")" + either + "\"]}",
          R"(, "hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "exit 2"}],
               "matcher": ")" +
              either + "\"}]}"}) {
      CAPTURE(guard);
      run_with(guard, "openai:m");
      CHECK_THAT(cli.workspace.read("log"), !has("tools/call"));
    }
  }
}

TEST_CASE("an entry of .mcp.json means what it does to other programs") {
  Cli cli;
  cli.options.environment.emplace_back("B=from-b");
  cli.options.environment.emplace_back("https_proxy=http://me:correct-horse@127.0.0.1:1");
  cli.workspace.write("server.py", read_bytes(mcp_server_script));
  cli.workspace.write(".mcp.json", fmt::format(R"({{"mcpServers": {{
    "off": {{"command": "touch", "args": ["ran"], "enabled": false}},
    "open": {{"command": "touch", "args": ["ran", "${{A:-${{B}}"]}},
    "s": {{"command": "{}", "args": ["server.py"], "enabled": true, "timeout": 1000,
          "env": {{"V": "${{A:-<${{C:-${{B}}}}>}} ${{B:-${{UNSET}}}}"}}}}}}}})",
                                               python));
  const Finished run =
      cli.run_script(script_of({python_call("os.environ['V'], os.environ['https_proxy']"),
                                R"("tool": "mcp__s__hang", "args": {})"}),
                     {"--trust", bypass[0], bypass[1]});
  const Strings results =
      texts_at(json_lines(cli.tenter({"audit", "--json"}).out), "result_preview");

  CHECK_THAT(results.at(0), has("<from-b> from-b") && has("@127.0.0.1:1") && !has("correct-horse"));
  CHECK_THAT(results.at(1), has(" 1 s"));
  CHECK_THAT(run.err, has("no closing brace") && !has("has no effect"));
  CHECK(!cli.workspace.contains("ran"));
}

TEST_CASE("each tenant has its own MCP server which sees its files alone") {
  if (!sandbox_works()) return;
  Served served;
  const std::string first = served.add_key("first", "a", "use");
  const std::string second = served.add_key("second", "b", "use");
  served.workspace.write("third/work/secret.txt", "HIDDEN");
  const fs::path script = mcp_server_script;
  Dl_info library{};  // Under ./dev newest, Tenter's libraries are outside the system's folders.
  REQUIRE(::dladdr(::dlsym(RTLD_DEFAULT, "SSL_new"), &library) != 0);
  served.home.write("settings.json",
                    fmt::format(R"({{{}, "sandbox": {{"readable": ["{}", "{}"]}}}})",
                                servers_key(script.string() + R"(", ".)"), script.string(),
                                fs::path{library.dli_fname}.parent_path().string()));
  served.start_scripted(
      script_of(
          {python_call(
               "state.setdefault('id', os.urandom(8).hex()), sorted(os.listdir(sys.argv[1]))"),
           python_call("open('/tmp/seen', 'a').write('x'), open('/tmp/seen').read()"),
           python_call("os.getcwd(), os.path.exists(sys.argv[1] + '/../third/work/secret.txt')"),
           python_call("os.chdir(sys.argv[1]) or open('one/new', 'w').write('x'), "
                       "os.rename('one/new', 'moved'), "
                       "os.remove('moved')"),
           command_call("ln -sfn ../third/work link"),
           python_call("os.symlink('../third/work', 'two')"),
           python_call("os.rename('one/link', 'two')")}),
      bypass);
  const auto results_for = [&](const std::string& key, const std::string& folder) {
    served.key = key;
    return texts_at(of_type(served.run(folder), "tool_finished"), "result");
  };
  const Strings one = results_for(first, "one");
  const Strings later = results_for(first, "later");
  const Strings other = results_for(second, "one");

  REQUIRE(one.size() == 7);
  CHECK(later[0] == one[0].substr(0, 21) + "['later', 'one'])");
  CHECK(other[0].substr(0, 21) != one[0].substr(0, 21));
  CHECK(Strings{one[1], later[1], other[1]} == Strings{"(1, 'x')", "(1, 'xx')", "(1, 'x')"});
  CHECK(one[2] == "('/', False)");
  CHECK(one[3] == "(1, None, None)");
  CHECK(Strings{one[5], one[6]} == Strings{"Permission denied", "Permission denied"});
}

}  // namespace tenter::test
