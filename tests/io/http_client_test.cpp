#include <tenter/testing/test_loop.hpp>

#include "support/test_server.hpp"

namespace tenter::test {

TEST_CASE("the HTTP client talks JSON over one TLS connection") {
  const Certificate certificate{"IP:127.0.0.1"};
  const TestServer server{[](const Request& request, Peer& peer) {
                            peer.respond(200, request.body.empty() ? "[]" : request.body);
                          },
                          &certificate};
  const std::string url = fmt::format("https://127.0.0.1:{}/v1/?team=a", server.port());
  Loop loop;
  const HttpClient client{
      url, {.headers = {{"Authorization", "Bearer x"}}, .ca_file = certificate.file()}};

  CHECK(loop.run(client.post("/check", {{"a", 1}})).parsed().at("a") == 1);
  CHECK(loop.run(client.get("items?name=" + percent_encoded("a b&é"))).ok());
  CHECK(loop.run(client.send("PUT", "/items", "text")).body == "text");
  CHECK(server.connections() == 1);
  CHECK_THAT(server.requests()[0].head,
             has("POST /v1/check?team=a ") && has("Bearer x") && has("application/json"));
  CHECK_THAT(server.requests()[1].head, has("GET /v1/items?name=a%20b%26%C3%A9&team=a "));
  CHECK_THROWS_AS(loop.run(HttpClient{url}.get()), HttpError);
}

TEST_CASE("the HTTP client says what is wrong with a request or its response") {
  const TestServer server{[](const Request& request, Peer& peer) {
    peer.respond(request.number == 0 ? 503 : 200, request.number == 2 ? repeat("x", 101) : "busy");
  }};
  Loop loop;
  const HttpClient client{server.url(), {.max_response_bytes = 100}};
  CHECK_THROWS_WITH(loop.run(client.get()).parsed(), "HTTP 503: busy");
  CHECK_THROWS_WITH(loop.run(client.get()).parsed(), has("not JSON"));
  CHECK_THROWS_WITH(loop.run(client.get()), has("longer than 100 bytes"));
  CHECK_THROWS_AS(loop.run(client.get("/a\r\nX: y")), std::invalid_argument);
}

TEST_CASE("the answer to a HEAD request ends with its head") {
  const TestServer server{[](const Request&, Peer& peer) {
    peer.send("HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n");
  }};
  Loop loop;
  const HttpClient client{server.url()};
  CHECK(loop.run(client.send("HEAD", "/a", "")).ok());
  CHECK(loop.run(client.send("HEAD", "/b", "")).body.empty());
  CHECK(server.connections() == 1);
}

TEST_CASE("a request to a silent server times out or is cancelled") {
  const TestServer server{[](const Request&, Peer&) {}};
  testing::TestLoop loop{{.patience = 50ms}};
  const HttpClient client{server.url(), {.timeout = 2h}};
  CHECK_THROWS_WITH(loop.run(client.get()), has("did not finish"));
  loop.cancel_after(1h);
  CHECK_THROWS_AS(loop.run(client.get()), boost::system::system_error);
}

}  // namespace tenter::test
