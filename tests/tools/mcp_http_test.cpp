#include "support/mcp_rig.hpp"
#include "support/test_server.hpp"

namespace tenter::test {
namespace {

std::string answer_to(const Request& request, const std::string& result) {
  return fmt::format(R"({{"jsonrpc":"2.0","id":{},"result":{}}})",
                     json::serialize(request.parsed().at("id")), result);
}

constexpr const char* fine = R"({"content":[{"type":"text","text":"Fine."}]})";

void answer_fine(const Request& request, Peer& peer) {
  peer.respond(200, answer_to(request, fine));
}

/// An MCP server with the one tool `t`. `other` gets its calls, and what is not a POST.
struct HttpRig : McpRig {
  HttpRig(bool stateless, const TestServer::Handler& other)
      : is_stateless{stateless}, server{[this, other](const Request& request, Peer& peer) {
          if (!request.head.starts_with("POST") || !serve(request, peer)) other(request, peer);
        }} {}

  void start(McpServerSpec spec = {}) {
    spec.url = server.url();
    use(std::move(spec));
  }

  bool serve(const Request& request, Peer& peer) {
    const std::string method = text_at(request.parsed(), "method");
    if (method == "server/discover") {
      is_stateless
          ? peer.respond(200, answer_to(request, R"({"supportedVersions":["2026-07-28"]})"))
          : peer.respond(
                400,
                R"({"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"No session"}})");
    } else if (method == "initialize") {
      peer.respond(200, answer_to(request, R"({"protocolVersion":"2025-11-25"})"),
                   fmt::format("Mcp-Session-Id: s{}\r\n", ++sessions));
    } else if (method == "tools/list") {
      peer.stream("data: " +
                  answer_to(request, R"({"tools":[{"name":"t","inputSchema":{"properties":)"
                                     R"({"zone":{"type":"string","x-mcp-header":"Zone"}}}}]})") +
                  "\n\n");
    } else if (method != "tools/call") {
      peer.respond(202, "");
    }
    return method != "tools/call";
  }

  [[nodiscard]] std::vector<Request> requests_with(const std::string& text) const {
    auto found = server.requests();
    std::erase_if(found, [&](const Request& one) {
      return (one.head + one.body).find(text) == std::string::npos;
    });
    return found;
  }

  bool is_stateless;
  std::atomic<int> sessions = 0;
  TestServer server;
};

}  // namespace

TEST_CASE("a stateless MCP server gets its headers and text stays text") {
  HttpRig rig{true, answer_fine};
  rig.start({.headers = {{"Authorization", "Bearer abc"}}});

  CHECK(rig.ask("t", {{"zone", "a\r\nX: y"}}).text == "Fine.");
  CHECK_THAT(rig.requests_with("tools/call").at(0).head,
             has("Authorization: Bearer abc") && has("MCP-Protocol-Version: 2026-07-28") &&
                 has("Mcp-Method: tools/call") && has("Mcp-Name: t\r\n") &&
                 has("Mcp-Param-Zone: =?base64?YQ0KWDogeQ==?=") && !has("X: y"));
  CHECK(rig.requests_with("initialize").empty());
}

TEST_CASE("an MCP session is echoed and renewed and ended") {
  HttpRig rig{false, [](const Request& request, Peer& peer) {
                if (request.head.starts_with("DELETE")) return peer.respond(200, "");
                request.head.find("Id: s1") == std::string::npos ? answer_fine(request, peer)
                                                                 : peer.respond(404, "");
              }};
  rig.start();

  CHECK(rig.ask("t").text == "Fine.");
  CHECK_THAT(rig.requests_with("tools/call").at(1).head,
             has("Mcp-Session-Id: s2") && has("MCP-Protocol-Version: 2025-11-25"));
  CHECK(rig.requests_with("notifications/initialized").size() == 2);
  rig.close();
  CHECK_THAT(rig.requests_with("DELETE").at(0).head, has("Mcp-Session-Id: s2"));
}

TEST_CASE("an MCP call is not sent again after a broken connection") {
  const std::vector<std::function<void(Peer&)>> failures{
      [](Peer& peer) { peer.hang_up(); }, [](Peer& peer) { peer.stream(": nothing\n\n"); },
      [](Peer& peer) { peer.respond(502, "<html>Bad gateway</html>"); },
      [](Peer& peer) { peer.respond(200, "Hello"); },
      [](Peer& peer) {
        peer.begin_stream();
        peer.hang_up();
      }};
  const std::size_t failure = GENERATE(0, 1, 2, 3, 4);
  std::atomic<int> calls = 0;
  HttpRig rig{GENERATE(false, true), [&](const Request& request, Peer& peer) {
                calls++ == 0 ? failures[failure](peer) : answer_fine(request, peer);
              }};
  rig.start();

  CHECK_THAT(rig.ask("t").text, has("not sent again"));
  CHECK(calls == 1);
  CHECK(rig.ask("t").text == "Fine.");
}

TEST_CASE("a connection that closed while idle costs no MCP call") {
  std::atomic<Peer*> last = nullptr;
  HttpRig rig{true, [&](const Request& request, Peer& peer) {
                last = &peer;
                answer_fine(request, peer);
              }};
  rig.start();
  rig.ask("t");
  last.load()->hang_up();
  CHECK(rig.ask("t").text == "Fine.");
}

TEST_CASE("a stream that an MCP server ends early is taken up from its last event") {
  std::string answer;
  HttpRig rig{false, [&](const Request& request, Peer& peer) {
                if (request.head.starts_with("GET"))
                  return peer.stream("id: 8\ndata: " + answer + "\n\n");
                answer = answer_to(request, fine);
                peer.stream("id: 7\nretry: 10\ndata:\n\n");
              }};
  rig.start();

  CHECK(rig.ask("t").text == "Fine.");
  CHECK_THAT(rig.requests_with("GET /").at(0).head, has("Last-Event-ID: 7"));
  CHECK(rig.requests_with("tools/call").size() == 1);
}

TEST_CASE("giving up on an MCP call over HTTP says so in each generation's way") {
  std::atomic<bool> was_closed = false;
  HttpRig rig{GENERATE(false, true), [&](const Request& /*request*/, Peer& peer) {
                peer.begin_stream();
                was_closed = !peer.read_request();
              }};
  rig.start({.call_timeout = 100ms});

  CHECK_THAT(rig.ask("t").text, has("did not answer in 100 ms"));
  const std::size_t notices = rig.is_stateless ? 0 : 1;
  while (!was_closed || rig.requests_with("notifications/cancelled").size() < notices)
    rig.loop.run(sleep_for(5ms));
  CHECK(rig.requests_with("notifications/cancelled").size() == notices);
}

TEST_CASE("an MCP server's question is dismissed and its state sent back") {
  HttpRig rig{
      true, [](const Request& request, Peer& peer) {
        if (request.body.find("requestState") != std::string::npos)
          return answer_fine(request, peer);
        peer.respond(
            200,
            answer_to(request,
                      R"({"resultType":"input_required","requestState":"xyz","inputRequests":)"
                      R"({"q":{"method":"elicitation/create","params":{"message":"Sure?"}}}})"));
      }};
  rig.start();

  CHECK_THAT(rig.ask("t").text, has("Fine.") && has("cannot be asked: Sure?"));
  CHECK_THAT(rig.requests_with("tools/call").at(1).body,
             has(R"("requestState":"xyz")") && has(R"("q":{"action":"cancel"})"));
}

TEST_CASE("a long token that an MCP server's refusal quotes is redacted whole") {
  const std::string token = repeat("a1B2", 100);
  const TestServer server{
      [&](const Request&, Peer& peer) { peer.respond(401, "Expired: " + token); }};
  McpRig rig;
  rig.options.mcp_servers = {McpServer{{.name = "s", .url = server.url()}, {.secrets = {token}}}};
  CHECK_THAT(rig.status().error, has("Expired: [REDACTED-SECRET:") && !has("a1B2"));
}

TEST_CASE("an MCP URL that does not work says why") {
  const auto error_at = [](const std::string& url) {
    McpRig rig;
    rig.use({.url = url, .start_timeout = 500ms});
    return rig.status().error;
  };
  const auto error_from = [&](int status) {
    const TestServer server{[&](const Request&, Peer& peer) {
      if (status > 0) peer.respond(status, "<html>");
    }};
    return error_at(server.url());
  };
  CHECK_THAT(error_at(ClosedPort{}.url()), has("cannot connect"));
  CHECK_THAT(error_from(401), has("a valid token in a header"));
  CHECK_THAT(error_from(307), has("redirects"));
  CHECK_THAT(error_from(503), has("try again later"));
  CHECK_THAT(error_from(404), has("HTTP 404") && has("check the URL"));
  CHECK_THAT(error_from(0), has("did not list its tools in 500 ms"));
}

}  // namespace tenter::test
