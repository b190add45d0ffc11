#pragma once

#include "support/program.hpp"

namespace tenter::test {

inline constexpr const char* python = "/usr/bin/python3";
inline constexpr const char* mcp_server_script = TENTER_SOURCE_DIR "/tests/support/mcp_server.py";

/// An agent with one MCP server, called `s`.
struct McpRig : Rig {
  void use(McpServerSpec spec) {
    spec.name = "s";
    options.mcp_servers = {McpServer{std::move(spec), {.directory = workspace.root()}}};
  }

  /// `support/mcp_server.py` in these modes.
  [[nodiscard]] McpServerSpec test_server(Strings modes = {}) const {
    modes.insert(modes.begin(), mcp_server_script);
    return {.command = python, .args = modes, .env = {{"LOG", workspace / "log"}}};
  }

  McpStatus status() { return loop.run(start_servers(options.mcp_servers)).at(0); }
  void close() { loop.run(close_servers(options.mcp_servers)); }

  /// Calls a tool by the server's name for it, outside any run.
  ToolResult ask(const std::string& tool, json::object args = {}) {
    const McpStatus now = status();
    const auto found = std::ranges::find(now.tools, tool, &McpTool::name);
    REQUIRE(found != now.tools.end());
    return loop.run(found->tool.call(std::move(args)));
  }

  /// How many lines of the server's log start with `text`.
  [[nodiscard]] int logged(std::string_view text) const {
    std::istringstream lines{workspace.read("log")};
    int count = 0;
    for (std::string line; std::getline(lines, line);) count += line.starts_with(text) ? 1 : 0;
    return count;
  }
};

inline json::object object_of(std::string_view text) {
  return json::parse(text).as_object();
}

}  // namespace tenter::test
