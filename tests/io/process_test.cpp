#include "process/process.hpp"

#include <boost/asio/ip/tcp.hpp>

#include "process/environment.hpp"
#include "process/output_capture.hpp"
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

TEST_CASE("a child inherits none of the host's sockets") {
  Loop loop;
  const asio::ip::tcp::acceptor socket{loop.io(), {asio::ip::address_v4::loopback(), 0}};
  OutputCapture output{10'000};
  loop.run(run_process(shell("ls -l /proc/$$/fd; true", output)));
  CHECK_THAT(output.text(), has("pipe:") && !has("socket:"));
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
