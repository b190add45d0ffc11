#include "support/test_server.hpp"

namespace tenter::test {
namespace {

struct ClientRig : Rig {
  RunResult run_against(const std::string& url, ModelOptions chosen = {}) {
    chosen.model = "m";
    chosen.base_url = url;
    chosen.api_key = "sk-very-secret";
    ChatCompletionsModel client{chosen};
    return run(client);
  }
};

TestServer::Handler fails_once(std::function<void(Peer&)> failure) {
  return [failure = std::move(failure)](const Request& request, Peer& peer) {
    request.number == 0 ? failure(peer) : peer.stream(text_reply("Done."));
  };
}

}  // namespace

TEST_CASE("a run sends valid requests over one connection") {
  const TestServer server{
      in_turn({call_reply("read_file", R"({"path":"gbk.txt"})"), text_reply("Done.")})};
  ClientRig rig;
  rig.workspace.write("gbk.txt", "\xD6\xD0\xCE\xC4 \"quoted\"\x01\n");
  const RunResult result = rig.run_against(server.url() + "/?v=1");

  CHECK(result.status == RunStatus::completed);
  CHECK(result.usage == Usage{200, 20});
  CHECK(server.connections() == 1);
  const Request last = server.requests().at(1);
  CHECK_THAT(last.head, has("POST /v1/chat/completions?v=1 HTTP/1.1") &&
                            has("Authorization: Bearer sk-very-secret"));
  const json::object body = last.parsed();
  CHECK(body.at("stream_options").at("include_usage") == true);
  CHECK(body.at("tools").as_array().size() == 8);
  CHECK(body.at("messages").at(2).at("tool_call_id") == "call_1");
  CHECK_THAT(text_at(body.at("messages").at(2).as_object(), "content"),
             has("\uFFFD \"quoted\"\x01\n"));
}

TEST_CASE("passing failures are retried and leave no trace in the answer") {
  const std::string half = delta_event({{"content", "Half"}});
  const std::vector<std::function<void(Peer&)>> failures{
      [](Peer& peer) { peer.respond(503, "<html>busy</html>", "Retry-After: 0\r\n"); },
      [](Peer& peer) {
        peer.respond(429, R"({"error":{"message":"maximum context length per minute"}})",
                     "Retry-After: 0\r\n");
      },
      [](Peer& peer) { peer.respond(400, "", "x-should-retry: true\r\nRetry-After: 0\r\n"); },
      [](Peer& peer) { peer.hang_up(); },
      [&](Peer& peer) { peer.stream(half); },
      [&](Peer& peer) { peer.stream(half + "data: {\"error\":{\"code\":502}}\n\n"); },
      [&](Peer& peer) {
        peer.begin_stream();
        peer.send_chunk(half);
        peer.hang_up();
      },
      [&](Peer& peer) {
        peer.begin_stream();
        peer.send_chunk(half);
      },  // and then silence
  };
  const std::size_t which = GENERATE(range(0, 8));
  CAPTURE(which);
  const TestServer server{fails_once(failures.at(which))};
  ClientRig rig;
  CHECK(rig.run_against(server.url(), {.idle_timeout = 1s}).text == "Done.");
  CHECK(rig.events_of("retry").size() == 1);
  CHECK(rig.state.messages().size() == 2);
}

TEST_CASE("the server's delay is honoured in each of its forms") {
  const auto [header, delay] = GENERATE(
      table<std::string, std::string>({{"Retry-After: 1", "1000"},
                                       {"retry-after-ms: 30\r\nRetry-After: 9", "30"},
                                       {"Retry-After: Sun, 06 Nov 1994 08:49:37 GMT", "0"}}));
  const TestServer server{
      fails_once([headers = header + "\r\n"](Peer& peer) { peer.respond(429, "", headers); })};
  ClientRig rig;
  CHECK(rig.run_against(server.url()).status == RunStatus::completed);
  CHECK(texts_at(rig.events_of("retry"), "delay_ms") == Strings{delay});
}

TEST_CASE("lasting failures are not retried and say what to check") {
  const auto [status, body, headers, advice] =
      GENERATE(table<int, std::string, std::string, std::string>({
          {401, R"({"error":{"message":"Bad key sk-very-secret"}})", "", "OPENAI_API_KEY"},
          {401, std::string(490, 'x') + "sk-very-secret", "", "x[key]"},
          {404, "Not Found", "", "/v1"},
          {422, R"({"message":"unknown field"})", "", "unknown field"},
          {429, R"({"error":{"code":"insufficient_quota"}})", "", "balance"},
          {429, "", "Retry-After: 86400\r\n", "try again in 86400 s"},
          {500, R"({"error":{"type":"exceed_context_size_error"}})", "", "no longer fits"},
          {503, "", "x-should-retry: false\r\n", "503"},
          {200, "<html>Welcome</html>", "", "not an event stream"},
      }));
  const TestServer server{
      fails_once([s = status, b = body, h = headers](Peer& peer) { peer.respond(s, b, h); })};
  ClientRig rig;
  const RunResult result = rig.run_against(server.url());
  CHECK(result.status == RunStatus::failed);
  CHECK_THAT(result.error, has(advice) && !has("sk-very-secret"));
}

TEST_CASE("retries end at their limit") {
  const TestServer server{
      [](const Request&, Peer& peer) { peer.respond(500, "down", "Retry-After: 0\r\n"); }};
  ClientRig rig;
  rig.limits.max_retries = 2;
  CHECK_THAT(rig.run_against(server.url()).error, has("down") && has("tried 3 times"));
  CHECK(server.requests().size() == 3);
}

TEST_CASE("a connection that closed while idle costs no retry") {
  const TestServer server{fails_once([](Peer& peer) {
    peer.stream(call_reply("list_files", "{}"));
    peer.hang_up();
  })};
  ClientRig rig;
  rig.limits.max_retries = 0;
  CHECK(rig.run_against(server.url()).text == "Done.");
}

TEST_CASE("a reply is complete however its body is framed") {
  const std::string reply = text_reply("Done.");
  const std::vector<std::function<void(Peer&)>> framings{
      [&](Peer& peer) { peer.respond(200, reply); },
      [&](Peer& peer) {
        peer.send("HTTP/1.0 200 OK\r\n\r\n" + delta_event({{"content", "Done."}}, "stop"));
        peer.hang_up();
      },
      [&](Peer& peer) {
        peer.send("HTTP/1.1 103 Early Hints\r\n\r\n");
        peer.stream(reply);
      },
      [&](Peer& peer) {
        peer.begin_stream();
        peer.send_chunk(reply);
      },  // never ended
  };
  const TestServer server{fails_once(framings.at(GENERATE(range(0, 4))))};
  ClientRig rig;
  rig.limits.max_retries = 0;
  CHECK(rig.run_against(server.url()).status == RunStatus::completed);
}

TEST_CASE("cancelling ends a silent stream and a wait to retry") {
  const TestServer server{[streams = GENERATE(true, false)](const Request&, Peer& peer) {
    if (!streams) return peer.respond(429, "", "Retry-After: 119\r\n");
    peer.begin_stream();
    peer.send_chunk(delta_event({{"content", "Half"}}));
  }};
  ClientRig rig;
  rig.emitter.subscribe([&](const Event& event) {
    if (event.type == EventType::text_delta || event.type == EventType::retry) rig.loop.cancel();
  });
  CHECK(rig.run_against(server.url()).status == RunStatus::cancelled);
  CHECK(server.requests().size() == 1);
}

TEST_CASE("a truncated or malformed call never runs and is never replayed") {
  const char* finish = GENERATE("length", "tool_calls");
  const TestServer server{
      in_turn({call_reply("write_file", R"({"path":"a.txt","content":"hal)", finish),
               text_reply("Done.")})};
  ClientRig rig;
  CHECK(rig.run_against(server.url()).text == "Done.");
  CHECK_FALSE(rig.workspace.contains("a.txt"));
  const json::array messages = server.requests().at(1).parsed().at("messages").as_array();
  CHECK_THAT(json::serialize(messages.at(1)), !has("a.txt"));
  CHECK_THAT(json::serialize(messages.at(2)), has("output limit") || has("valid JSON"));
}

TEST_CASE("TLS needs a trusted certificate for the right name") {
  const Certificate certificate{"DNS:localhost"};
  const TestServer server{in_turn({text_reply("Done.")}), &certificate};
  const auto url = [&](const char* host) {
    return fmt::format("https://{}:{}/v1", host, server.port());
  };
  const ModelOptions trusting{.ca_file = certificate.file()};

  CHECK_THAT(ClientRig{}.run_against(url("localhost")).error, has("not trusted"));
  CHECK_THAT(ClientRig{}.run_against(url("127.0.0.1"), trusting).error, has("mismatch"));
  CHECK(server.requests().empty());
  CHECK(ClientRig{}.run_against(url("localhost"), trusting).text == "Done.");
}

TEST_CASE("a proxy forwards HTTP and tunnels TLS to the origin's name") {
  const Certificate certificate{"DNS:model.test"};
  const TestServer proxy{[&](const Request& request, Peer& peer) {
    if (!request.head.starts_with("CONNECT")) return peer.stream(text_reply("Done."));
    peer.send("HTTP/1.1 200 Connection established\r\n\r\n");
    peer.start_tls(certificate);
  }};
  const std::string address = fmt::format("http://me:p%40ss@127.0.0.1:{}", proxy.port());
  const ScopedVariable http{"http_proxy", address};
  const ScopedVariable https{"https_proxy", address};
  const ScopedVariable exempt{"no_proxy", "none.test"};
  const ModelOptions trusting{.ca_file = certificate.file()};

  CHECK(ClientRig{}.run_against("http://model.test/v1").text == "Done.");
  CHECK(ClientRig{}.run_against("https://model.test/v1", trusting).text == "Done.");
  CHECK_THAT(ClientRig{}.run_against("https://other.test/v1", trusting).error, has("mismatch"));
  const auto requests = proxy.requests();
  CHECK_THAT(requests.at(0).head,
             has("POST http://model.test/v1/chat") && has("Basic bWU6cEBzcw=="));
  CHECK_THAT(requests.at(1).head, has("CONNECT model.test:443") && has("Basic") && !has("Bearer"));
  CHECK_THAT(requests.at(2).head, has("POST /v1/chat") && !has("Proxy-Authorization"));
}

TEST_CASE("a model may outlive its loop and serve another") {
  const TestServer server{in_turn({text_reply("Done.")})};
  ChatCompletionsModel model{{.model = "m", .base_url = server.url()}};
  for (int i = 0; i < 2; ++i) CHECK(Rig{}.run(model).text == "Done.");
}

TEST_CASE("a key cannot add a header") {
  CHECK_THROWS_WITH(ChatCompletionsModel({.base_url = "http://localhost", .api_key = "a\r\nX: y"}),
                    has("line break"));
}

}  // namespace tenter::test
