#pragma once

#include "support/program.hpp"
#include "support/test_server.hpp"

namespace tenter::test {

/// `tenter` on a pseudo-terminal.
struct Desk : Cli {
  explicit Desk(TestServer::Handler handler) : server{std::move(handler)} {
    options.terminal = true;
    options.environment.emplace_back("TERM=xterm");
  }

  void start(Strings flags = {}) {
    flags.insert(flags.begin(), {TENTER_PROGRAM, "--workspace", workspace.root(), "--model",
                                 "openai:m", "--base-url", server.url()});
    program.emplace(std::move(flags), options);
  }

  /// Waits for the editor first.
  void enter(const std::string& keys, const std::string& expected) {
    program->expect("\x1b[?2004h");
    program->type(keys);
    program->expect(expected);
  }

  Finished leave() {
    enter("\x04", "");
    return program->finish();
  }

  [[nodiscard]] std::string last_prompt() const {
    return text_at(server.requests().back().parsed().at("messages").as_array().back().as_object(),
                   "content");
  }

  TestServer server;
  std::optional<Program> program;
};

}  // namespace tenter::test
