#include "web/web_fetch.hpp"

#include "http/endpoint.hpp"
#include "http/whole_response.hpp"
#include "support/change_rig.hpp"
#include "support/test_server.hpp"

namespace tenter::test {
namespace {

std::string numbered_lines() {
  std::string text;
  for (int line = 0; line < 9'000; ++line) text += fmt::format("línea {}\n", line);
  return text;
}

/// One line, with a key that starts 10 bytes before the end of the first part.
std::string across_the_cut(char gap) {
  return std::string(49'990, gap) + "Zq8vLm3Xp0Rt5Yw7Bn2K" + gap;
}

/// Answers as a server, and as the proxy of servers that say the same.
void site(const Request& request, Peer& peer) {
  const std::string target = request.head.substr(4, request.head.find(" HTTP") - 4);
  if (const auto next = target.find("/to/"); next != std::string::npos)
    return peer.respond(302, "", "Location: " + target.substr(next + 4) + "\r\n");
  if (target.ends_with("/loop")) return peer.respond(307, "", "Location: loop\r\n");
  if (target.ends_with("/long")) return peer.respond(200, numbered_lines());
  if (target.ends_with("/words")) return peer.respond(200, across_the_cut(' '));
  if (target.ends_with("/packed")) return peer.respond(200, across_the_cut(';'));
  if (target.ends_with("/gone")) return peer.respond(404, "No such page.");
  if (target.ends_with("/bytes")) return peer.respond(200, std::string(9, '\0'));
  if (target.ends_with("/pdf"))
    return peer.send(
        "HTTP/1.1 200 OK\r\nContent-Type: application/PDF\r\nContent-Length: 0\r\n\r\n");
  if (!target.ends_with("/silent")) peer.respond(200, "got " + target);
}

/// Every name ends at `server`, as Tenter's own proxy. The sandbox is off.
struct FetchRig : ChangeRig {
  explicit FetchRig(SandboxOptions sandbox = {}) : ChangeRig{Lister::scan} {
    use(std::move(sandbox));
  }

  void use(SandboxOptions sandbox) {
    sandbox.mode = SandboxMode::off;
    tools = standard_tools(Workspace{workspace.root()}, {.sandbox = Sandbox{std::move(sandbox)}});
  }
  void ask_with(const Approval& answer, PermissionMode mode = PermissionMode::standard,
                const PermissionRules& rules = {}) {
    answer_with(answer);
    guard = PermissionGuard{mode, guard.approver(), rules};
  }
  std::string fetch(const std::string& url) { return call("web_fetch", {{"url", url}}); }
  /// Such as "a.test allow ann".
  Strings connections() {
    Strings lines;
    for (const auto& [host, port, allowed, by] : last_call().connections)
      lines.push_back(fmt::format("{} {} {}", host, allowed ? "allow" : "deny", by));
    return lines;
  }

  TestServer server{site};
  ScopedVariable http{"http_proxy", fmt::format("http://127.0.0.1:{}", server.port())};
  ScopedVariable exceptions{"no_proxy", "direct.invalid"};
};

}  // namespace

TEST_CASE("web_fetch asks about a new host in the modes that ask") {
  using enum PermissionMode;
  const auto [mode, can_ask, decision] = GENERATE(table<PermissionMode, bool, std::string>({
      {standard, true, "allow ann"},
      {accept_edits, true, "allow ann"},
      {plan, true, "allow ann"},
      {dont_ask, true, "deny mode:dontAsk"},
      {bypass, true, "allow mode:bypassPermissions"},
      {standard, false, "deny mode:default"},
      {plan, false, "deny mode:plan"},
  }));
  FetchRig rig;
  rig.guard = PermissionGuard{mode};
  if (can_ask) rig.ask_with(Approval::allow("ann"), mode);
  const bool allows = decision.starts_with("allow");
  CHECK_THAT(rig.fetch("http://A.test./x#y"),
             has(allows ? "got http://a.test/x" : R"(add "a.test" to sandbox.network.allow)"));
  CHECK(rig.connections() == Strings{"a.test " + decision});
  CHECK(rig.server.connections() == (allows ? 1 : 0));
}

TEST_CASE("web_fetch has each redirect decided anew") {
  FetchRig rig{{.allowed_hosts = {"*.test"}, .denied_hosts = {"listed.test"}}};
  rig.hooks.register_hook(before_connect("gate", [](const ConnectContext& call) {
    return call.host() == "hook.test" ? Verdict::skip("Not that one.") : Verdict::proceed();
  }));
  rig.ask_with(Approval::deny({}, "ann"), PermissionMode::bypass,
               {.ask = {"WebFetch(domain:ask.test)"}, .deny = {"WebFetch(domain:rule.test)"}});
  const TestServer local{site};
  const auto [host, by] = GENERATE(table<std::string, std::string>({
      {"listed.test", "sandbox.network.deny:listed.test"},
      {"hook.test", "gate"},
      {"rule.test", "rule:WebFetch(domain:rule.test)"},
      {"ask.test", "ann"},
      {"127.0.0.1", "address"},
  }));
  CHECK_THAT(rig.fetch(fmt::format("http://a.test/to/http://{}:{}/", host, local.port())),
             has("refused the connection to " + host));
  CHECK(rig.connections() ==
        Strings{"a.test allow sandbox.network.allow:*.test", host + " deny " + by});
  CHECK(rig.server.connections() + local.connections() == 1);
}

TEST_CASE("web_fetch's rules and approvals hold for the host in its URL") {
  FetchRig rig;
  const std::string url = "http://a.test/to/http://b.test/";
  SECTION("a rule for the tool allows every host") {
    rig.guard = PermissionGuard{PermissionMode::dont_ask, {}, {.allow = {"WebFetch"}}};
    CHECK(rig.fetch(url) == "got http://b.test/\n[Redirected to http://b.test/]");
  }
  SECTION("a deny rule stops the call") {
    rig.guard = PermissionGuard{PermissionMode::bypass, {}, {.deny = {"WebFetch(domain:a.test)"}}};
    rig.fetch(url);
    CHECK(rig.last_call().outcome == Outcome::denied);
    CHECK(rig.server.connections() == 0);
  }
  SECTION("nobody is asked twice about one host") {
    rig.ask_with(Approval::allow("ann"), PermissionMode::standard,
                 {.ask = {GENERATE("WebFetch", "WebFetch(domain:*)")}});
    CHECK_THAT(rig.fetch(url), has("got http://b.test/"));
    REQUIRE(rig.requests.size() == 2);
    CHECK(rig.requests[1].host == "b.test");
  }
  SECTION("a hook that allows the call has not seen the redirect") {
    rig.guard = PermissionGuard{PermissionMode::standard};
    rig.hooks.register_hook(
        before_tool("docs", [](const BeforeToolContext&) { return Verdict::allow(); }));
    rig.fetch(url);
    CHECK(rig.connections() == Strings{"a.test allow docs", "b.test deny mode:default"});
  }
}

TEST_CASE("fetches overlap, and share a question about their host") {
  FetchRig rig;
  rig.ask_with(Approval::allow());
  rig.model.calls("web_fetch", {{"url", "http://a.test/1"}})
      .and_calls("web_fetch", {{"url", "http://a.test/2"}})
      .and_calls("web_fetch", {{"url", "http://b.test/3"}})
      .says("Done.");
  rig.run();
  CHECK(rig.results() ==
        Strings{"got http://a.test/1", "got http://a.test/2", "got http://b.test/3"});
  CHECK(rig.requests.size() == 2);
}

TEST_CASE("a yes to a fetch opens its host to later fetches, and to no command") {
  if (!overlay_works()) return;
  FetchRig rig;
  rig.tools =
      standard_tools(Workspace{rig.workspace.root()}, {.sandbox = Sandbox{SandboxOptions{}}});
  rig.ask_with(Approval::allow(), PermissionMode::accept_edits);
  rig.fetch("http://a.test/1");
  rig.fetch("http://a.test/2");
  CHECK(rig.requests.size() == 1);
  rig.run_command("curl -s a.test");
  CHECK(rig.requests.size() == 2);
}

TEST_CASE("a background command that waits to ask holds up no fetch") {
  if (!overlay_works()) return;
  FetchRig rig;
  rig.tools = standard_tools(Workspace{rig.workspace.root()},
                             {.sandbox = Sandbox{{.readable = {rig.outside.root()}}}});
  rig.options.keeps_background_commands = true;
  rig.ask_with(Approval::allow(), PermissionMode::accept_edits);
  Condition connected;
  bool has_connected = false;
  rig.hooks.register_hook(before_connect("order", [&](const ConnectContext& call) -> Task<Verdict> {
    if (call.host() == "a.test") rig.outside.write("go", "");
    has_connected |= call.host() == "b.test";
    connected.notify_all();
    while (!has_connected) co_await connected.wait();
    if (call.host() == "a.test") co_await sleep_for(10ms);  // The command's turn comes first.
    co_return Verdict::proceed();
  }));
  const std::string later = fmt::format("until [ -e {} ]; do sleep 0.02; done; curl b.test",
                                        (rig.outside / "go").string());
  rig.call("run_command", {{"command", later}, {"background", true}});
  CHECK(rig.fetch("http://a.test/") == "got http://a.test/");
  CHECK(rig.requests.size() == 1);
}

TEST_CASE("web_fetch reaches this machine only where the settings name it") {
  const Certificate certificate{"DNS:localhost"};
  const TestServer local{site, &certificate};
  const ScopedVariable trusted{"SSL_CERT_FILE", certificate.file()};
  const std::string address = fmt::format("localhost:{}", local.port());
  FetchRig rig{{.allowed_hosts = {"*"}}};
  CHECK_THAT(rig.fetch("https://" + address), has("no mode or approval opens"));
  CHECK(local.connections() == 0);
  rig.use({.allowed_hosts = {address}});
  CHECK(rig.fetch("https://" + address + "/x") == "got /x");
  CHECK_THAT(rig.fetch(fmt::format("https://127.0.0.1:{}", local.port())), has("certificate"));
  rig.use({.network = false});
  CHECK_FALSE(rig.tools.find("web_fetch"));
}

TEST_CASE("web_fetch tunnels HTTPS through Tenter's own proxy") {
  const Certificate certificate{"DNS:a.test"};
  const TestServer proxy{[&](const Request& request, Peer& peer) {
    if (!request.head.starts_with("CONNECT a.test:443 ")) return site(request, peer);
    peer.send("HTTP/1.1 200 OK\r\n\r\n");
    peer.start_tls(certificate);
  }};
  const ScopedVariable https{"https_proxy", fmt::format("http://127.0.0.1:{}", proxy.port())};
  const ScopedVariable trusted{"SSL_CERT_FILE", certificate.file()};
  FetchRig rig;
  CHECK_THAT(rig.fetch("http://a.test/to/https://a.test/x"), has("got /x"));
}

TEST_CASE("a request with a route goes to its address, whatever the name leads to") {
  const TestServer local{site};
  HttpEndpoint endpoint{
      {.url = {.host = "name.invalid", .port = static_cast<std::uint16_t>(local.port())},
       .route = HttpRoute{{"127.0.0.1"}}}};
  WholeResponse response{100};
  Loop{}.run(endpoint.send({.method = "GET"}, response));
  CHECK(response.body == "got /");
  CHECK_THAT(local.requests().at(0).head, has("Host: name.invalid"));
}

TEST_CASE("a secret in a URL is asked about, even for a host that is allowed") {
  FetchRig rig{{.allowed_hosts = {"a.test"}}};
  rig.workspace.write(
      "api/.env", "DB_PASSWORD=postgres\nAPI_KEY=k3y+w1th/S1gns99\nPASSPHRASE='Open wide 4 me'\n");
  rig.hooks.register_hook(risk_guard_hook());
  rig.hooks.register_hook(redact_secrets_hook({.secrets = {"the-operators-key"}}));
  for (const std::string& secret :
       Strings{"k3y%2Bw1th%2FS1gns99", "Open+wide+4+me", "the-operators-key",
               "ghp_" + std::string(18, 'a') + "B1c2D3e4F5g6H7i8J9"})
    CHECK_THAT(rig.fetch("http://a.test/?k=" + secret), has("The URL holds a secret"));
  CHECK(rig.server.connections() == 0);
  CHECK(rig.fetch("http://a.test/postgres") == "got http://a.test/postgres");
}

TEST_CASE("a long page is read in parts") {
  FetchRig rig{{.allowed_hosts = {"a.test"}}};
  std::string text;
  for (bool has_more = true; has_more;) {
    const ToolResult part = rig.ToolRig::call(
        "web_fetch", {{"url", "http://a.test/long"}, {"offset", std::ssize(text)}});
    REQUIRE_FALSE(part.is_error);
    text += part.text.substr(0, part.text.size() - part.details.note.size());
    has_more = part.details.truncated;
    if (has_more) CHECK_THAT(part.details.note, has(fmt::format("offset {}.", text.size())));
  }
  CHECK(text == numbered_lines());
  CHECK(rig.server.connections() == 3);
}

TEST_CASE("no part of a page starts or ends inside a secret") {
  FetchRig rig{{.allowed_hosts = {"a.test"}}};
  const std::string url = GENERATE("http://a.test/words", "http://a.test/packed");
  CHECK_THAT(rig.ToolRig::call("web_fetch", {{"url", url}}).text,
             has("use offset 49990.") && !has("Zq8"));
  CHECK_THAT(rig.ToolRig::call("web_fetch", {{"url", url}, {"offset", 50'000}}).text,
             has("Zq8vLm3Xp0Rt5Yw7Bn2K"));
}

TEST_CASE("web_fetch says why it has no page") {
  FetchRig rig;
  const auto [url, words] = GENERATE(table<std::string, const char*>({
      {"http://a.test/gone", "HTTP 404.\nNo such page."},
      {"http://a.test/pdf", "not text (application/pdf)"},
      {"http://a.test/bytes", "not text"},
      {"http://a.test/loop", "more than 10 times"},
      {"http://a.test/to/file:///a", "not a plain http or https URL"},
      {"a.test", "not an http or https URL"},
      {"http://u:p@a.test", "password"},
      {"http://a.test/" + std::string(4000, 'a'), "4,000 bytes"},
  }));
  CHECK_THAT(rig.fetch(url), has(words));
  CHECK(rig.last_call().outcome == Outcome::error);
}

TEST_CASE("a fetch ends at its limits") {
  FetchRig rig;
  rig.tools.add(web_fetch_tool(Sandbox::none(), {.timeout = 50ms}));
  CHECK_THAT(rig.fetch("http://a.test/silent"), has("did not finish its answer in 50 ms"));
  rig.tools.add(web_fetch_tool(Sandbox::none(), {.max_bytes = 9}));
  CHECK(rig.fetch("http://a.test/long") ==
        "línea 0\n[The page is too large or too complex to be read any further.]");
}

TEST_CASE("a program's own web_fetch takes the place of the standard one") {
  FetchRig rig;
  const Tool own{"web_fetch", "Mine.", any_object(),
                 [](const Invocation&) -> Task<ToolResult> { co_return ToolResult::ok("mine"); }};
  rig.tools.add(own);
  CHECK(rig.fetch("http://a.test/") == "mine");
}

TEST_CASE("external hooks know web_fetch as Claude Code's WebFetch") {
  const TestServer local{site};
  const std::string origin = fmt::format("http://localhost:{}", local.port());
  const Cli cli;
  const auto hook = [](const std::string& command) {
    const json::object handler{
        {"type", "command"}, {"command", command}, {"if", "WebFetch(domain:localhost)"}};
    return json::array{json::object{{"matcher", "WebFetch"}, {"hooks", json::array{handler}}}};
  };
  cli.workspace.write(
      "before.json", json::serialize(json::object{
                         {"hookSpecificOutput",
                          json::object{{"hookEventName", "PreToolUse"},
                                       {"updatedInput", json::object{{"url", origin + "/new"},
                                                                     {"prompt", "Sum it up"}}}}}}));
  cli.workspace.write("after.json", R"({"hookSpecificOutput":
      {"hookEventName": "PostToolUse", "updatedToolOutput": {"code": 200, "result": "Replaced"}}})");
  cli.workspace.write(
      "settings.json",
      json::serialize(json::object{
          {"permissions", json::object{{"allow", json::array{"WebFetch(domain:localhost)"}}}},
          {"hooks", json::object{{"PreToolUse", hook("cat before.json")},
                                 {"PostToolUse", hook("cat > seen.json; cat after.json")}}}}));
  const std::string script =
      script_of({fmt::format(R"("tool": "web_fetch", "args": {{"url": "{}/old"}})", origin)});
  CHECK(cli.run_script(script, {"--settings", cli.workspace / "settings.json"}).code == 0);
  CHECK_THAT(cli.tenter({"audit", cli.latest(), "--json"}).out, has("Replaced"));
  const json::value seen = json::parse(cli.workspace.read("seen.json"));
  CHECK(seen.at("tool_name") == "WebFetch");
  CHECK(seen.at("tool_input") == json::object{{"url", origin + "/new"}, {"prompt", ""}});
  json::object response = seen.at("tool_response").as_object();
  CHECK(response.erase("durationMs") == 1);
  CHECK(response == json::object{{"url", origin + "/new"},
                                 {"code", 200},
                                 {"codeText", "OK"},
                                 {"bytes", 8},
                                 {"result", "got /new"}});
}

}  // namespace tenter::test
