#include <list>

#include <boost/algorithm/string/replace.hpp>

#include "support/served.hpp"

namespace tenter::test {

TEST_CASE("bad requests get an error that names the cause, and the server goes on") {
  Served served;
  served.start_scripted("[]", {"--max-body-bytes", "100000", "--client-seconds", "1"});
  const std::string session = " /v1/sessions/" + served.create();
  const std::string post = "POST" + session + "/messages";
  for (const std::string& body : Strings{
           "", "{", "[]", R"({"text": 1})", R"({"text": " "})", R"({"text": "a", "if_busy": "x"})",
           R"({"text": "a", "Text": "b"})", "{\"text\": \"\xff\"}", repeat("[", 90'000)})
    CHECK(served.ask(post, body).object().at("error").at("code") == "invalid_request");
  for (const char* query : {"?limit=0", "?limit=x", "?after=x", "?status=x", "?%zz"})
    CHECK(served.ask("GET /v1/sessions"s + query).status == 400);
  CHECK(served.ask("GET" + session + "/events", "", "Last-Event-ID: x").status == 400);
  CHECK(served.ask("GET" + session + "/diff?step=9").status == 400);
  CHECK_THAT(served.ask("PUT /v1/sessions").head, has(" 405 ") && has("Allow: POST, GET"));
  CHECK(served.ask(post, repeat("x", 8'000'000)).status == 413);
  CHECK(served.ask("GET /healthz", "", "X: " + repeat("x", 20'000)).status == 431);

  const std::string chunked = boost::replace_all_copy(
      served.request_text(post), "Content-Length: 0", "Transfer-Encoding: chunked");
  for (const auto& [bytes, status] : std::vector<std::pair<std::string, int>>{
           {"nonsense\r\n\r\n", 400},
           {"GET /healthz HTTP/1.1\r\nHost: loc", 408},
           {"", 0},
           {chunked + repeat("1000\r\n" + repeat("x", 4096) + "\r\n", 30), 413},
           {chunked + "9\r\n{\"text\": \r\n4\r\n\"a\"}\r\n0\r\n\r\n", 202}}) {
    Client client{served.port};
    client.send(bytes);
    CHECK(client.answer().status == status);
  }

  Client client{served.port};
  const std::string request = served.request_text(post, R"({"text":"a"})", "Expect: 100-continue");
  client.send(request.substr(0, request.find('{')));
  CHECK(client.answer().status == 100);
  client.send(request.substr(request.find('{')) + served.request_text("GET /healthz"));
  CHECK(client.answer().status == 202);
  CHECK(client.answer().status == 200);
}

TEST_CASE("a full queue and used-up tokens say when to come back") {
  const TestServer model{[](const Request& request, Peer& peer) {
    if (request.body.find("Spend.") != std::string::npos) peer.stream(text_reply("Spent."));
  }};
  Served served;
  served.start_with(model, {"--max-queued-per-session", "1", "--tokens-per-tenant", "50",
                            "--token-window-seconds", "2000000000"});
  const std::string id = served.create();
  served.send(id);
  served.watch(id)->events_until("run_started");
  CHECK(served.send(id).status == 202);
  CHECK_THAT(served.send(id).head, has(" 429 ") && has("Retry-After: 5"));
  CHECK(served.send(id, "Go.", "reject").status == 409);

  const std::string spender = served.create();
  served.send(spender, "Spend.");
  served.await_status(spender, "idle");
  const Answer refusal = served.send(spender);
  CHECK_THAT(refusal.head + refusal.body, has(" 429 ") && has("Retry-After: ") && has("50 tokens"));
}

TEST_CASE("a reader that stops reading is dropped, and holds nobody up") {
  Served served;
  const json::array script(12, json::object{{"text", repeat("x", 1'000'000)}});
  served.start_scripted(json::serialize(script),
                        {"--client-seconds", "1", "--context-tokens", "9000000"});
  const std::string id = served.create();
  const auto stalled = served.watch(id);
  const auto keen = served.watch(id);
  served.send(id);
  for (std::size_t run = 1; run <= script.size(); ++run) {
    if (keen->events_until("run_finished").back().at("status") != "completed") break;
    if (run < script.size()) served.send(id);
  }
  while (served.ask("GET /metrics").body.find("tenter_http_connections 1\n") == std::string::npos)
    std::this_thread::sleep_for(120ms);
  CHECK(served.watch(id)->events_until("run_finished").size() == 3);
}

TEST_CASE("more sessions than descriptors are queued, and all complete") {
  const TestServer model{[](const Request&, Peer& peer) {
    std::this_thread::sleep_for(400ms);
    peer.stream(text_reply("Done."));
  }};
  Served served;
  served.launcher = {"bash", "-c", R"(ulimit -n 80; exec "$@")", "-"};
  served.start_with(model);
  Strings ids;
  while (ids.size() < 100) ids.push_back(served.create());
  for (const std::string& id : ids) served.send(id);
  for (const std::string& id : ids)
    CHECK(served.await_status(id, "idle").at("last_run").at("text") == "Done.");
  CHECK(model.connections() <= 40);
}

TEST_CASE("HTTP/1.0 needs no Host and gets no chunks") {
  Served served;
  served.start_scripted("[]");
  Client client{served.port};
  client.send("GET /v1/sessions/" + served.create() + "/events HTTP/1.0\r\nAuthorization: Bearer " +
              served.key + "\r\n\r\n");
  CHECK_THAT(client.answer().head, has(" 200 ") && has("Connection: close") && !has("chunked"));
}

TEST_CASE("too many connections are turned away, and running out of descriptors is survived") {
  const bool is_limited = GENERATE(true, false);
  Served served;
  served.launcher = {"bash", "-c", R"(ulimit -Sn 20; ulimit -Hn 80; exec "$@")", "-"};
  served.start_scripted(R"([{"text": "Done."}])",
                        {"--max-connections", is_limited ? "30" : "1000"});
  std::list<Client> crowd;
  while (crowd.size() < (is_limited ? 30 : 100)) crowd.emplace_back(served.port);
  if (is_limited) CHECK_THAT(served.ask("GET /healthz").head, has(" 503 ") && has("Retry-After"));
  crowd.front().send(served.request_text("GET /v1/sessions"));
  CHECK(crowd.front().answer().status == 200);
  if (is_limited) {
    CHECK(served.ask("GET /healthz").status == 200);
    CHECK(crowd.front().answer().status == 0);
  }
  crowd.clear();
  while (served.ask("GET /healthz").status != 200) std::this_thread::sleep_for(5ms);
  CHECK(served.run().back().at("status") == "completed");
}

}  // namespace tenter::test
