#include "support/program.hpp"
#include "support/test_server.hpp"

namespace tenter::test {

TEST_CASE("on a terminal the person approves and declines and advises") {
  Cli cli;
  cli.options.terminal = true;
  Program program{
      cli.scripted(script_of({write_call("yes"), write_call("no"), command_call("true\rfalse")})),
      cli.options};
  program.expect("Allow?");
  program.type("Y\ny\n");  // The second is a slip, and must not answer the next question.
  program.expect("Allow?");
  program.type("\n");
  program.expect("denied by user");
  program.expect("command: true\\rfalse");
  program.type("use make\n");
  program.expect("The user said: use make");

  CHECK(program.finish().code == 0);
  CHECK(cli.workspace.contains("yes"));
  CHECK_FALSE(cli.workspace.contains("no"));
}

TEST_CASE("Ctrl-C at the question cancels the run") {
  Cli cli;
  cli.options.terminal = true;
  Program program{cli.scripted(script_of({write_call("a")})), cli.options};
  program.expect("Allow?");
  program.type("\x03");
  CHECK(program.finish().code == 130);
  CHECK_FALSE(cli.workspace.contains("a"));
}

TEST_CASE("a terminal sees the text while it streams and never its escapes") {
  const TestServer server{[](const Request&, Peer& peer) {
    peer.begin_stream();
    peer.send_chunk(delta_event({{"content", "Half\x1b]0;title\a"}}));
  }};
  Cli cli;
  cli.options.terminal = true;
  Program program{{TENTER_PROGRAM, "run", "Go.", "--workspace", cli.workspace.root(), "--model",
                   "openai:m", "--base-url", server.url()},
                  cli.options};
  program.expect("Half\\x1b]0;title\\x07");
  program.type("\x03");
  CHECK_THAT(program.finish().out, has("cancelled") && !has("\x1b"));
}

}  // namespace tenter::test
