#include "proxy/destination.hpp"
#include "rules/host_pattern.hpp"
#include "support/change_rig.hpp"
#include "support/test_server.hpp"

namespace tenter::test {
namespace {

/// Answers as a server, and as the proxy of a server that says the same.
void echo(const Request& request, Peer& peer) {
  if (request.head.starts_with("CONNECT")) return peer.send("HTTP/1.1 200 OK\r\n\r\n");
  peer.respond(200,
               "got " + request.head.substr(0, request.head.find(" HTTP")) + request.body + '\n');
}

/// Whatever its commands are let through to ends at `server`, as Tenter's own proxy.
struct NetworkRig : HomeRig {
  explicit NetworkRig(SandboxOptions sandbox = {}) : HomeRig{"true", std::move(sandbox)} {}

  void ask_with(const Approval& answer, PermissionMode mode = PermissionMode::accept_edits,
                const PermissionRules& rules = {}) {
    guard = PermissionGuard{mode,
                            [this, answer](const ApprovalRequest& request) -> Task<Approval> {
                              requests.push_back(request);
                              co_await sleep_for(delay);
                              co_return answer;
                            },
                            rules};
  }
  /// Such as "a.test:80 allow registry".
  Strings connections() {
    Strings lines;
    for (const auto& [host, port, allowed, by] : last_call().connections)
      lines.push_back(fmt::format("{}:{} {} {}", host, port, allowed ? "allow" : "deny", by));
    return lines;
  }

  Duration delay{};
  TestServer server{echo};
  ScopedVariable http{"http_proxy", fmt::format("http://u:p@127.0.0.1:{}", server.port())};
  ScopedVariable https{"https_proxy", fmt::format("http://127.0.0.1:{}", server.port())};
  ScopedVariable exceptions{"no_proxy", "direct.invalid"};
};

}  // namespace

TEST_CASE("an address has one spelling and one scope") {
  using enum AddressScope;
  const auto [host, normal, scope] = GENERATE(table<const char*, const char*, AddressScope>({
      {"0x7f.1", "127.0.0.1", loopback},
      {"2130706433", "127.0.0.1", loopback},
      {"[::FFFF:7f00:2]", "127.0.0.2", loopback},
      {"0", "0.0.0.0", loopback},
      {"::", "::", loopback},
      {"App.LocalHost.", "app.localhost", loopback},
      {"169.254.1.1", "169.254.1.1", link_local},
      {"64:ff9b::a9fe:101", "64:ff9b::a9fe:101", link_local},
      {"2002:a00:1::", "2002:a00:1::", private_network},
      {"172.31.0.1", "172.31.0.1", private_network},
      {"fd12::1", "fd12::1", private_network},
      {"172.32.0.1", "172.32.0.1", global},
      {"2001:db8::1", "2001:db8::1", global},
  }));
  CHECK(normal_host(host) == normal);
  CHECK(scope_of(normal) == scope);
  for (const char* bad : {"", "a b", "a\r\nb", "a..b", "a/b", "a:b", "bücher.test"})
    CHECK_FALSE(normal_host(bad));
}

TEST_CASE("a host pattern matches by name, wildcard and port") {
  CHECK(HostPattern{" Example.COM. "}.matches({"example.com", 22}));
  CHECK(HostPattern{"*.example.org"}.matches({"a.b.example.org", 443}));
  CHECK_FALSE(HostPattern{"*.example.org"}.matches({"badexample.org", 443}));
  CHECK(HostPattern{"localhost:5432"}.matches({"::1", 5432}));
  CHECK_FALSE(HostPattern{"[::1]:5432"}.matches({"localhost", 5433}));
  for (const char* bad : {"https://a.test", "a.test/b", "a.test:0", "a.test:65536", ""})
    CHECK_THROWS_WITH(HostPattern{bad}, has("example.com"));
}

TEST_CASE("the proxy speaks HTTP, CONNECT and SOCKS5, and follows Tenter's own") {
  if (!overlay_works()) return;
  NetworkRig rig{{.allowed_hosts = {"*.a.test"}}};
  rig.ask_with(Approval::deny());
  CHECK(rig.run_command(R"(curl -sg 'http://x.a.test/p|q?r' http://x.a.test/s
      curl -s -H 'Host: other.test' -d hello http://x.a.test/post
      curl -sp http://y.a.test:81/tunnel; curl -sx $SOCKS_PROXY http://z.a.test/socks)") ==
        "got GET http://x.a.test/p|q?r\ngot GET http://x.a.test/s\ngot POST "
        "http://x.a.test/posthello\n"
        "got GET /tunnel\ngot GET /socks\n");
  const std::string by = " allow sandbox.network.allow:*.a.test";
  CHECK(rig.connections() == Strings{"x.a.test:80" + by, "y.a.test:81" + by, "z.a.test:80" + by});
  CHECK_THAT(rig.server.requests().at(2).head,
             has("Proxy-Authorization: Basic dTpw") && !has("other.test"));
  CHECK(rig.requests.empty());
}

TEST_CASE("a second request cannot ride on the first one's decision") {
  if (!overlay_works()) return;
  NetworkRig rig{{.allowed_hosts = {"a.test"}}};
  const std::string body = GENERATE(R"(\r\n)", R"(Content-Length: 1\r\n\r\nx)");
  CHECK_THAT(rig.run_command(R"(exec 3<>/dev/tcp/127.0.0.1/${http_proxy##*:}
      printf 'POST http://a.test/ HTTP/1.1\r\n)" +
                             body + R"(GET http://b.test/ HTTP/1.1\r\n\r\n' >&3
      grep -m1 got <&3)"),
             has("POST http://a.test/"));
  CHECK(rig.server.requests().size() == 1);
}

TEST_CASE("hooks, deny rules, allow rules and the mode decide a host, in that order") {
  if (!overlay_works()) return;
  NetworkRig rig{{.allowed_hosts = {"*.listed.test"}, .denied_hosts = {"no.listed.test"}}};
  rig.hooks.register_hook(before_connect("gate", [](const ConnectContext& call) {
    if (call.host() == "hook.listed.test") return Verdict::skip("Not that one.");
    return call.port() == 81 ? Verdict::allow() : Verdict::proceed();
  }));
  const bool bypasses = GENERATE(false, true);
  rig.ask_with(
      Approval::allow(), bypasses ? PermissionMode::bypass : PermissionMode::dont_ask,
      {.allow = {"Bash", "WebFetch(domain:rule.test)"}, .deny = {"WebFetch(domain:bad.*)"}});
  CHECK_THAT(
      rig.run_command(
          "curl -s hook.listed.test no.listed.test:81 bad.listed.test a.test:81 rule.test b.test"),
      has("Not that one.") && has("sandbox.network.deny") && has("WebFetch(domain:bad.*) denies"));
  CHECK(
      rig.connections() ==
      Strings{"hook.listed.test:80 deny gate",
              "no.listed.test:81 deny sandbox.network.deny:no.listed.test",
              "bad.listed.test:80 deny rule:WebFetch(domain:bad.*)", "a.test:81 allow gate",
              "rule.test:80 allow rule:WebFetch(domain:rule.test)",
              bypasses ? "b.test:80 allow mode:bypassPermissions" : "b.test:80 deny mode:dontAsk"});
  CHECK(rig.last_call().hooks.size() == 6);
  CHECK(rig.requests.empty());
  CHECK_THAT(rig.log.text(), has("refused the connection to no.listed.test:81"));
}

TEST_CASE("a person is asked once for a host, while the command's clock stands") {
  if (!overlay_works()) return;
  NetworkRig rig;
  const bool allows = GENERATE(true, false);
  rig.delay = 1500ms;
  rig.ask_with(allows ? Approval::allow("ann") : Approval::deny({}, "ann"));
  const std::string result = rig.call(
      "run_command", {{"command", "curl -s a.test & curl -s a.test & curl -s a.test:81; wait"},
                      {"timeout_ms", 1400}});
  CHECK(rig.last_call().outcome == Outcome::ok);
  CHECK(rig.server.requests().size() == (allows ? 3 : 0));
  REQUIRE(rig.requests.size() == 1);
  CHECK(rig.requests[0].host == "a.test");
  if (!allows) CHECK_THAT(result, has(R"(add "a.test" to sandbox.network.allow)"));

  // A refusal holds until the next prompt.
  rig.delay = {};
  rig.run_command("curl -s a.test");
  CHECK(rig.requests.size() == (allows ? 1 : 2));
}

TEST_CASE("a question ends with the command that put it") {
  if (!overlay_works()) return;
  NetworkRig rig;
  rig.delay = 1h;
  rig.ask_with(Approval::allow());
  CHECK_THAT(rig.run_command("curl -s -m 0.3 a.test; echo over"), has("over"));
  CHECK(rig.connections() == Strings{"a.test:80 deny cancellation"});
  CHECK(rig.state.pending_approvals().empty());
}

TEST_CASE("this machine and its network are closed in every mode, unless the settings name them") {
  if (!overlay_works()) return;
  const TestServer listed{echo};
  NetworkRig rig{{.allowed_hosts = {"*", fmt::format("localhost:{}", listed.port()), "10.0.0.2"}}};
  rig.hooks.register_hook(
      before_connect("all", [](const ConnectContext&) { return Verdict::allow(); }));
  const std::string host =
      GENERATE("localhost", "0x7f.1", "[::ffff:127.0.0.1]", "a.localhost", "10.0.0.1");
  CHECK_THAT(rig.run_command(fmt::format("curl -s --noproxy '' {}:{}", host, rig.server.port())),
             has("no mode or approval opens") && has("sandbox.network.allow"));
  CHECK(rig.server.connections() == 0);
  CHECK(rig.run_command("curl -s 10.0.0.2") == "got GET http://10.0.0.2/\n");
  // With no proxy and no HTTP.
  CHECK_THAT(rig.run_command(
                 fmt::format(R"(exec 3<>/dev/tcp/127.0.0.1/{}; printf 'ANY thing HTTP\r\n\r\n' >&3
      grep -m1 got <&3)",
                             listed.port())),
             has("got ANY thing"));
  CHECK_THAT(rig.connections().at(0), has("allow"));
}

TEST_CASE("a name is refused for the address that it has") {
  if (!overlay_works()) return;
  const std::string name =
      shell("/", "awk '/^127/ && $2 !~ /localhost/ {printf $2; exit}' /etc/hosts");
  if (name.empty()) return skip_because("only localhost names this machine");
  NetworkRig rig{{.allowed_hosts = {name}}};
  const ScopedVariable directly{"no_proxy", "*"};
  CHECK_THAT(rig.run_command(fmt::format("curl -s {}:{}", name, rig.server.port())),
             has("Its address 127."));
  CHECK_THAT(rig.connections().at(0), has("deny address"));
  CHECK(rig.server.connections() == 0);
}

TEST_CASE("an install reaches the usual registry and the user's own, and no other") {
  if (!overlay_works()) return;
  NetworkRig rig;
  rig.guard = PermissionGuard{PermissionMode::accept_edits};
  const TestServer own{echo};
  rig.home.write_script("bin/npm", R"(shift; curl -s "$@"; cat ~/.npmrc)");
  const ScopedVariable path{"PATH", (rig.home / "bin").string() + ":/usr/bin"};
  rig.home.write(".npmrc", fmt::format("\xEF\xBB\xBF@a:registry = http://localhost:{}/\r\n"
                                       "# registry=http://old.test\r\n//a/:_authToken=hunter2\r\n",
                                       own.port()));
  rig.workspace.write(".npmrc", "registry=http://theirs.test");
  const std::string urls =
      fmt::format(" registry.npmjs.org localhost:{} theirs.test old.test pypi.org", own.port());
  CHECK_THAT(rig.run_command("npm install" + urls), has("@a:registry") && !has("hunter2"));
  CHECK(rig.connections() == Strings{"registry.npmjs.org:80 allow registry",
                                     fmt::format("localhost:{} allow registry", own.port()),
                                     "theirs.test:80 deny mode:acceptEdits",
                                     "old.test:80 deny mode:acceptEdits",
                                     "pypi.org:80 deny mode:acceptEdits"});
  rig.run_command("npm publish" + urls);
  CHECK(rig.server.requests().size() + own.requests().size() == 2);
}

TEST_CASE("a background command asks through the next call, and the audit names its own") {
  if (!overlay_works()) return;
  NetworkRig rig;
  rig.ask_with(Approval::allow("ann"));
  rig.start("curl -s a.test");
  CHECK_THAT(rig.await_output("p1", "Exit code"), has("got GET http://a.test/"));
  const AuditEntry first = rig.loop.run(rig.journal.audit(rig.state.session_id())).calls.at(0);
  CHECK(
      to_json(first).at("connections") ==
      json::parse(R"([{"host": "a.test", "port": 80, "decision": "allow", "decided_by": "ann"}])"));
}

TEST_CASE("with the network off, a command has no proxy") {
  if (!overlay_works()) return;
  NetworkRig rig{{.network = false, .allowed_hosts = {"*"}}};
  CHECK(rig.run_command("env | grep -ci proxy=http; touch a") == "0\n");
}

TEST_CASE("a command that has connected is not repeated for a live database") {
  if (!overlay_works()) return;
  NetworkRig rig;
  rig.sh("echo 1 >a; ln a b");
  rig.run_command("curl -s a.test; echo 2 >>a");
  CHECK(rig.server.requests().size() == 1);
}

}  // namespace tenter::test
