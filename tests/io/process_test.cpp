#include <thread>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/udp.hpp>

#include <tenter/io/environment.hpp>
#include <tenter/io/files.hpp>
#include <tenter/io/output_capture.hpp>
#include <tenter/io/process.hpp>

#include "support/support.hpp"

namespace tenter::test {
namespace {

ProcessOptions shell(const std::string& script, OutputCapture& output) {
  return {.command = {"bash", "-c", script},
          .directory = "/",
          .environment = allow_listed_environment(),
          .timeout = 1min,
          .on_stdout = capture_into(output)};
}

}  // namespace

TEST_CASE("a process gets its input and need not read it") {
  Loop loop;
  OutputCapture output{100};
  ProcessOptions options = shell(GENERATE("wc -c", "echo 2000000"), output);
  options.input = std::string(2'000'000, 'x');
  CHECK(loop.run(run_process(options)).succeeded());
  CHECK(output.text() == "2000000\n");
}

TEST_CASE("a sink that throws ends its program") {
  Loop loop;
  OutputCapture unused{100};
  ProcessOptions options = shell("echo up; exec sleep 3600", unused);
  options.timeout = 1h;
  options.on_stdout = [](std::string_view) -> bool { throw std::runtime_error{"No room."}; };
  CHECK_THROWS_WITH(loop.run(run_process(options)), "No room.");
}

TEST_CASE("a private file may have a relative path") {
  const Scratch folder;
  const auto earlier = std::filesystem::current_path();
  std::filesystem::current_path(folder.root());
  CHECK_NOTHROW(open_private_file("logs/a", 0));
  std::filesystem::current_path(earlier);
  CHECK(folder.contains("logs/a"));
}

TEST_CASE("a child inherits none of the host's sockets") {
  Loop loop;
  const asio::ip::tcp::acceptor socket{loop.io(), {asio::ip::address_v4::loopback(), 0}};
  OutputCapture output{10'000};
  loop.run(run_process(shell("ls -l /proc/$$/fd; true", output)));
  CHECK_THAT(output.text(), has("pipe:") && !has("socket:"));
}

TEST_CASE("a late event of a closed descriptor is not taken for a process's end") {
  Loop loop;
  OutputCapture output{100};
  // The loop is kept slow, and each of its turns closes sockets whose events are in its queue.
  std::vector<asio::ip::udp::socket> sockets;
  int running = 0;
  int succeeded = 0;
  const auto start = [&]() -> Task<> {
    ++running;
    succeeded += (co_await run_process(shell("sleep 0.5", output))).succeeded() ? 1 : 0;
    --running;
  };
  std::function<void(bool)> churn = [&](bool opens) {
    sockets.clear();
    for (int i = 0; opens && i < 8; ++i) {
      auto& socket = sockets.emplace_back(
          loop.io(), asio::ip::udp::endpoint{asio::ip::address_v4::loopback(), 0});
      socket.send_to(asio::buffer("x"), socket.local_endpoint());
    }
    if (running > 0) asio::post(loop.io(), [&, opens] { churn(!opens); });
    std::this_thread::sleep_for(2ms);
  };
  for (int i = 0; i < 20; ++i) asio::co_spawn(loop.io(), start(), [](const std::exception_ptr&) {});
  asio::post(loop.io(), [&] { churn(true); });
  loop.io().run();
  CHECK(succeeded == 20);
}

TEST_CASE("a program that cannot start is named") {
  Loop loop;
  CHECK_THROWS_WITH(
      loop.run(run_process({.command = {"no-such-program"}, .directory = "/", .timeout = 1s})),
      has("no-such-program"));
}

TEST_CASE("work off the loop returns values and exceptions") {
  Loop loop;
  CHECK(loop.run(off_loop([] { return std::this_thread::get_id(); })) !=
        std::this_thread::get_id());
  CHECK_THROWS_WITH(loop.run(off_loop([] { throw std::runtime_error{"boom"}; })), "boom");
}

}  // namespace tenter::test
