#include <boost/asio/steady_timer.hpp>
#include <openssl/ssl.h>

#include "async/task_group.hpp"
#include "support/test_server.hpp"

namespace tenter::test {
namespace {

ModelOptions reaching(const TestServer& server, const Certificate& trusted) {
  return {.model = "m",
          .base_url = fmt::format("https://127.0.0.1:{}/v1", server.port()),
          .ca_file = trusted.file()};
}

void answer_and_close(const Request& /*request*/, Peer& peer) {
  peer.respond(200, text_reply("Done."), "Connection: close\r\n");
}

RunResult run_once(Model& model) {
  Rig rig;
  rig.limits.max_retries = 0;
  return rig.run(model);
}

Task<> echo(Model& model, std::string prompt, int& echoed) {
  AgentState state{prompt};
  const RunOptions options{.limits = {.max_retries = 0}};
  if ((co_await run_agent(state, model, {}, options)).text == prompt) ++echoed;
}

Task<int> count_echoes(Model& model, Strings prompts) {
  int echoed = 0;
  TaskGroup group{co_await asio::this_coro::executor};
  for (const std::string& prompt : prompts) group.spawn(echo(model, prompt, echoed));
  co_await group.join();
  co_return echoed;
}

void echo_prompt(const Request& request, Peer& peer) {
  const json::object body = request.parsed();
  peer.stream(text_reply(text_at(body.at("messages").as_array().back().as_object(), "content")));
}

}  // namespace

TEST_CASE("later TLS connections resume the session") {
  const Certificate certificate{"IP:127.0.0.1"};
  const int version = GENERATE(TLS1_2_VERSION, TLS1_3_VERSION);
  SSL_CTX_set_max_proto_version(certificate.context.get(), version);
  const TestServer server{answer_and_close, &certificate};
  ChatCompletionsModel model{reaching(server, certificate)};

  for (int i = 0; i < 3; ++i) CHECK(run_once(model).text == "Done.");
  CHECK(server.connections() == 3);
  for (const Request& request : server.requests())
    CHECK(request.is_resumed_tls == (request.number > 0));
}

TEST_CASE("a server that has forgotten its tickets must prove itself again") {
  Certificate certificate{"IP:127.0.0.1"};
  const TestServer server{answer_and_close, &certificate};
  ChatCompletionsModel model{reaching(server, certificate)};
  REQUIRE(run_once(model).text == "Done.");

  SECTION("with the same certificate") {
    std::array<char, 80> new_keys{};
    SSL_CTX_set_tlsext_ticket_keys(certificate.context.get(), new_keys.data(), new_keys.size());
    CHECK(run_once(model).text == "Done.");
    CHECK(!server.requests().at(1).is_resumed_tls);
  }
  SECTION("with an impostor's") {
    certificate.context = Certificate{"IP:127.0.0.1"}.context;
    CHECK_THAT(run_once(model).error, has("not trusted"));
    CHECK(server.requests().size() == 1);
  }
}

TEST_CASE("bodies of any size cross a connection whole") {
  const Certificate certificate{"IP:127.0.0.1"};
  const bool is_secure = GENERATE(false, true);
  const TestServer server{echo_prompt, is_secure ? &certificate : nullptr};
  ChatCompletionsModel model{is_secure ? reaching(server, certificate)
                                       : ModelOptions{.model = "m", .base_url = server.url()}};
  Loop loop;
  // Around the sizes of the read buffer, a record and a batch, and past what a socket holds.
  for (const std::size_t edge : {250, 16'100, 32'500, 6'000'000}) {
    for (std::size_t size = edge; size < edge + 300; size += edge < 100'000 ? 7 : 300) {
      std::string prompt;
      while (prompt.size() < size) prompt += std::to_string(prompt.size());
      CAPTURE(size);
      REQUIRE(loop.run(count_echoes(model, {prompt.substr(0, size)})) == 1);
    }
  }
  CHECK(server.connections() == 1);
}

TEST_CASE("a burst of TLS sessions all get their own answers") {
  const Certificate certificate{"IP:127.0.0.1"};
  const TestServer server{echo_prompt, &certificate};
  ChatCompletionsModel model{reaching(server, certificate)};
  Strings prompts;
  for (int i = 0; i < 300; ++i) prompts.push_back(fmt::format("Session {}", i));

  CHECK(Loop{}.run(count_echoes(model, prompts)) == 300);
}

TEST_CASE("bytes that are slipped into a TLS stream are not believed") {
  const Certificate certificate{"IP:127.0.0.1"};
  const std::string record_head = GENERATE(""s, "\x17\x03\x03\x00\x40"s);
  const TestServer server{[&](const Request& /*request*/, Peer& peer) {
                            peer.send("HTTP/1.1 200 OK\r\n\r\n");
                            peer.send_raw(record_head + text_reply("Forged."));
                          },
                          &certificate};
  ChatCompletionsModel model{reaching(server, certificate)};

  const RunResult result = run_once(model);
  CHECK(result.text.empty());
  CHECK_THAT(result.error, has("broke during the answer"));
}

TEST_CASE("a handshake that gets no answer ends at its timeout or a cancellation") {
  const Certificate certificate{"IP:127.0.0.1"};
  const TestServer without_tls{answer_and_close};
  ModelOptions options = reaching(without_tls, certificate);

  SECTION("timeout") {
    options.connect_timeout = 100ms;
    ChatCompletionsModel model{options};
    CHECK(run_once(model).status == RunStatus::failed);
  }
  SECTION("cancellation") {
    options.connect_timeout = 1h;
    ChatCompletionsModel model{options};
    Rig rig;
    asio::steady_timer timer{rig.loop.io(), 50ms};
    timer.async_wait([&](auto /*error*/) { rig.loop.cancel(); });
    CHECK(rig.run(model).status == RunStatus::cancelled);
  }
}

}  // namespace tenter::test
