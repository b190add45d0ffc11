// A hook that really awaits: it asks a policy service over TCP, and blocks the call if that
// service does not answer in time.
#include <iostream>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/read_until.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/use_future.hpp>
#include <boost/asio/write.hpp>

#include <tenter/tenter.hpp>

using namespace tenter;
using namespace std::chrono_literals;
using asio::use_awaitable;
using asio::ip::tcp;

Task<std::string> read_line(tcp::socket& socket) {
  std::string line;
  co_await asio::async_read_until(socket, asio::dynamic_buffer(line, 65'536), '\n', use_awaitable);
  co_return line;
}

Hook ask_policy_service(const tcp::endpoint& service) {
  return before_tool("policy_service",
                     [service](const BeforeToolContext& call) -> Task<Verdict> {
                       tcp::socket socket{co_await asio::this_coro::executor};
                       co_await socket.async_connect(service, use_awaitable);
                       const std::string question = json::serialize(call.args()) + '\n';
                       co_await asio::async_write(socket, asio::buffer(question), use_awaitable);
                       if (co_await read_line(socket) == "yes\n") co_return Verdict::proceed();
                       co_return Verdict::skip("Policy forbids that command.");
                     },
                     {.matcher = "run_command", .timeout = 500ms, .on_failure = OnFailure::block});
}

// Stands in for the service. It answers twice and then goes quiet.
Task<> serve_policy(tcp::acceptor& acceptor) {
  for (int i = 0; i < 2; ++i) {
    tcp::socket socket = co_await acceptor.async_accept(use_awaitable);
    const bool deploys = (co_await read_line(socket)).find("deploy") != std::string::npos;
    const std::string answer = deploys ? "no\n" : "yes\n";
    co_await asio::async_write(socket, asio::buffer(answer), use_awaitable);
  }
}

Task<> try_it(HookManager hooks) {
  for (const char* command : {"make test", "make deploy", "make docs"}) {
    const Decision decision =
        co_await hooks.execute_before_tool("run_command", {{"command", command}});
    std::cout << command << ": " << (decision.skipped() ? decision.text : "runs") << '\n';
  }
  co_await hooks.drain();
  const HookStats stats = hooks.stats().front();
  std::cout << stats.calls << " calls, " << stats.timeouts << " timed out, median "
            << stats.p50 / 1us << " µs\n";
}

int main() {
  asio::io_context loop;
  tcp::acceptor acceptor{loop, {asio::ip::address_v4::loopback(), 0}};
  asio::co_spawn(loop, serve_policy(acceptor), asio::detached);

  HookManager hooks;
  hooks.register_hook(ask_policy_service(acceptor.local_endpoint()));
  auto done = asio::co_spawn(loop, try_it(hooks), asio::use_future);
  loop.run();
  done.get();
}
