#include <algorithm>

#include <boost/algorithm/string/predicate.hpp>
#include <fmt/format.h>

#include <tenter/io/blocking.hpp>
#include <tenter/io/cancellation.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>

#include "core/redaction_marker.hpp"
#include "http/sse.hpp"
#include "mcp/access.hpp"
#include "text/json_text.hpp"

namespace tenter::mcp {
namespace {

using namespace std::chrono_literals;
using Kind = Failure::Kind;

constexpr Duration notification_timeout = 10s;
constexpr std::size_t max_notifications_in_flight = 256;

constexpr std::array own_headers{"Host",       "Content-Length",       "Transfer-Encoding",
                                 "Mcp-Method", "MCP-Protocol-Version", "Mcp-Session-Id"};

/// One response. The messages of an event stream go to the peer as they arrive.
class Response final : public ResponseReader {
 public:
  explicit Response(RpcPeer& peer, const RpcPeer::Request* awaited = nullptr)
      : peer_{peer}, awaited_{awaited} {}

  void on_head(const ResponseHead& head) override {
    status = head.status();
    is_stream = is_ok() && boost::istarts_with(head.header("Content-Type"), "text/event-stream");
    session_id = head.header("Mcp-Session-Id");
    location = head.header("Location");
    challenge = head.header("WWW-Authenticate");
  }

  void on_body(std::string_view bytes) override {
    if (!is_stream) {
      body += bytes;
      if (body.size() > max_message_bytes) throw std::length_error{"its answer is over 16 MiB"};
      return;
    }
    while (const auto event = events.next(bytes)) pass_on(event->data);
  }

  [[nodiscard]] bool satisfied() const override {
    return is_stream && awaited_ && awaited_->is_settled();
  }

  /// Passes on what only the body's end completes.
  void finish() {
    if (const auto event = events.finish()) pass_on(event->data);
    if (is_ok() && !body.empty()) pass_on(body);
  }

  [[nodiscard]] bool is_ok() const { return status / 100 == 2; }

  unsigned status = 0;
  bool is_stream = false;
  std::string session_id;
  std::string location;
  std::string challenge;
  std::string body;
  SseParser events;
  bool was_sent = false;
  /// Why it did not arrive whole.
  std::string error;
  /// Null unless the request had the token of a login.
  const oauth::TokenSource* login = nullptr;

 private:
  /// A server may repeat its token anywhere: in a result, an error or a tool's description.
  void pass_on(std::string_view message) {
    login ? peer_.receive(login->redacted(std::string{message})) : peer_.receive(message);
  }

  RpcPeer& peer_;
  const RpcPeer::Request* awaited_;
};

class HttpLink final : public Link {
 public:
  HttpLink(asio::any_io_executor executor, std::unique_ptr<HttpEndpoint> endpoint,
           std::vector<std::string> secrets, std::shared_ptr<oauth::TokenSource> tokens,
           std::string login_command)
      : Link{std::move(executor)},
        endpoint_{std::move(endpoint)},
        secrets_{std::move(secrets)},
        tokens_{std::move(tokens)},
        login_command_{std::move(login_command)} {}

 private:
  Task<> transfer(HttpRequest request, HttpHeaders headers, Response& response) {
    headers.emplace_back("MCP-Protocol-Version", version);
    headers.emplace_back("Mcp-Session-Id", session_id_);
    if (request.method == "POST") headers.emplace_back("Content-Type", "application/json");
    request.was_sent = &response.was_sent;
    const Deadline deadline = deadline_after(request.timeout);
    try {
      std::string token;
      if (tokens_) token = co_await tokens_->token(deadline);
      co_await send_with(token, request, headers, response, deadline);
      if (response.status == 401 && tokens_) {
        response.was_sent = false;  // The server has not acted on it, so it may be sent again.
        token = co_await tokens_->replacement_for(token, deadline);
        if (!token.empty()) co_await send_with(token, request, headers, response, deadline);
      }
      response.finish();
    } catch (const std::exception& error) {
      response.error = error.what();
    }
  }

  Task<> send_with(const std::string& token, HttpRequest request, HttpHeaders headers,
                   Response& response, Deadline deadline) {
    if (!token.empty()) {
      headers.emplace_back("Authorization", "Bearer " + token);
      response.login = tokens_.get();
    }
    request.headers = headers;
    if (deadline != never) request.timeout = deadline - Clock::now();
    if (request.timeout <= Duration{})
      throw std::runtime_error{"there was no time left to send the request; try again"};
    response.body.clear();
    co_await interruptible(endpoint_->send(request, response));
  }

  void send(std::string message) override {
    if (notifications_.size() < max_notifications_in_flight)
      notifications_.spawn(executor_, post(shared_from_this(), std::move(message)));
  }

  Task<> post([[maybe_unused]] std::shared_ptr<Link> keep_alive, std::string message) {
    const std::string_view body = message;
    Response response{peer_};
    co_await transfer({.body = {&body, 1}, .timeout = notification_timeout}, {}, response);
  }

  Task<> flush() override { return notifications_.finish(deadline_after(notification_timeout)); }

  Task<bool> exchange(RpcPeer::Request& request, Question& question) override {
    const auto caller = co_await asio::this_coro::cancellation_state;
    const Deadline deadline = deadline_after(question.timeout);
    if (is_stateless()) question.headers.emplace_back("Mcp-Method", question.method);
    const std::string_view body = request.message();
    Response response{peer_, &request};
    co_await transfer({.body = {&body, 1},
                       .timeout = question.timeout,
                       .may_repeat = question.method != "tools/call"},
                      std::move(question.headers), response);
    if (question.method == "initialize") session_id_ = response.session_id;
    if (!is_stateless()) co_await resume(request, response.events, deadline);

    if (request.is_settled()) co_return true;
    if (is_cancelled(caller) || (response.was_sent && Clock::now() >= deadline)) co_return false;
    explain(response);
  }

  /// A server may end a stream early, and expect the client to fetch the rest.
  Task<> resume(RpcPeer::Request& request, const SseParser& first, Deadline deadline) {
    std::string last_id = first.last_id();
    unsigned retry_ms = first.retry().value_or(1000);
    while (!last_id.empty()) {
      const Duration pause = std::max<Duration>(50ms, std::chrono::milliseconds{retry_ms});
      if (co_await request.wait(std::min(pause, deadline - Clock::now()))) break;
      if (Clock::now() >= deadline) break;
      Response rest{peer_, &request};
      const HttpHeaders headers{{"Last-Event-ID", last_id}};
      co_await transfer({.method = "GET", .timeout = deadline - Clock::now()}, headers, rest);
      if (!rest.is_stream) break;
      if (!rest.events.last_id().empty()) last_id = rest.events.last_id();
      retry_ms = rest.events.retry().value_or(retry_ms);
    }
  }

  /// Redacts before it cuts, since nobody would recognise half of a secret later.
  [[nodiscard]] std::string excerpt(std::string_view text, std::size_t characters) const {
    std::string whole = with_markers_for(secrets_, std::string{text});
    return preview(tokens_ ? tokens_->redacted(std::move(whole)) : std::move(whole), characters);
  }

  /// For a response that left its request without an answer.
  [[noreturn]] void explain(const Response& response) {
    const unsigned status = response.status;
    if (!response.error.empty())
      throw Failure{response.was_sent ? Kind::broken : Kind::unreachable, response.error};
    const std::string said = excerpt(trimmed(response.body), 200);
    const std::string answer = fmt::format("HTTP {}{}{}", status, said.empty() ? "" : ": ", said);
    if (status == 401 || status == 403) {
      throw_refusal({status, oauth::parse_challenge(excerpt(response.challenge, 8192)), answer,
                     response.login != nullptr},
                    login_command_);
    }
    if (status / 100 == 3) {
      throw Failure{Kind::unreachable,
                    fmt::format("it redirects to {}; if you trust that, make it the URL",
                                excerpt(response.location, 200))};
    }
    // The specification asks for 404, and many servers give 400.
    if (!session_id_.empty() && (status == 404 || status == 400)) is_broken = true;
    if (!session_id_.empty() && status == 404)
      throw Failure{Kind::session_expired, "it has forgotten our session"};

    const json::object body = parse_object(response.body).value_or(json::object{});
    if (const json::object* error = object_in(body, "error"); error && error->contains("code"))
      throw RpcError{integer_in(*error, "code").value_or(0),
                     excerpt(string_in(*error, "message"), 500)};
    if (response.is_stream) throw Failure{Kind::broken, "its stream ended before the answer"};
    const bool may_pass = status == 429 || status >= 500;
    throw Failure{status / 100 == 4 ? Kind::refused : Kind::broken,
                  fmt::format("its answer is not MCP ({}); {}", answer,
                              may_pass ? "try again later" : "check the URL")};
  }

  [[nodiscard]] bool cancels_by_itself() const override { return is_stateless(); }

  Task<> await_notifications(Duration duration) override {
    Response response{peer_};
    co_await transfer({.method = "GET", .timeout = duration}, {}, response);
  }

  Task<> shut_down(Deadline deadline) override {
    co_await notifications_.finish(deadline);
    if (session_id_.empty() || Clock::now() >= deadline) co_return;
    jobs_.spawn(executor_, end_session(shared_from_this()));
  }

  Task<> end_session([[maybe_unused]] std::shared_ptr<Link> keep_alive) {
    Response response{peer_};
    co_await transfer({.method = "DELETE"}, {}, response);
  }

  std::unique_ptr<HttpEndpoint> endpoint_;
  std::vector<std::string> secrets_;
  std::shared_ptr<oauth::TokenSource> tokens_;
  std::string login_command_;
  std::string session_id_;
  Background notifications_;
};

}  // namespace

HttpEndpointOptions endpoint_options_of(const McpServerSpec& spec) {
  HttpEndpointOptions options{.url = Url::parse(spec.url, "its url"),
                              .headers = {{"Accept", "application/json, text/event-stream"}},
                              .connect_timeout = spec.start_timeout,
                              .idle_timeout = Duration::max(),
                              .total_timeout = Duration::max()};
  for (const auto& header : spec.headers) {
    const auto is_named = [&](std::string_view name) { return boost::iequals(name, header.first); };
    if (std::ranges::any_of(own_headers, is_named)) {
      throw std::invalid_argument{
          fmt::format("the header {} is Tenter's own to set; leave it out", header.first)};
    }
    if (!is_named("Accept") && !is_named("Content-Type")) options.headers.emplace_back(header);
  }
  return options;
}

Task<std::shared_ptr<Link>> open_http_link(const McpServerSpec& spec, const McpOptions& options,
                                           std::shared_ptr<oauth::TokenSource> tokens) {
  auto endpoint =
      co_await blocking([&] { return std::make_unique<HttpEndpoint>(endpoint_options_of(spec)); });
  co_return std::make_shared<HttpLink>(co_await asio::this_coro::executor, std::move(endpoint),
                                       options.secrets, std::move(tokens),
                                       login_command(spec, options));
}

}  // namespace tenter::mcp
