#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include <tenter/tools/sandbox.hpp>
#include <tenter/tools/tool.hpp>

namespace tenter {

/// How `tenter mcp login` logs in to a server. What is left empty is discovered.
struct McpOAuth {
  /// Of a client that was registered beforehand. Empty: Tenter registers itself.
  std::string client_id;
  std::string client_secret;
  /// Where the browser comes back to. 0: any free port.
  std::uint16_t callback_port = 0;
  /// Of the authorization server's metadata, in place of discovering that.
  std::string metadata_url;
  /// Separated by spaces, in place of those that the server asks for.
  std::string scopes;

  friend bool operator==(const McpOAuth&, const McpOAuth&) = default;
};

/// Either a `command` or a `url`.
struct McpServerSpec {
  /// Its tools are called `mcp__NAME__TOOL`, with `_` for what a model API would refuse. Only
  /// the model sees a long name shortened.
  std::string name;

  /// A program that speaks on stdin and stdout. No shell is involved.
  std::string command;
  std::vector<std::string> args;
  /// Beside the variables that every command gets.
  std::map<std::string, std::string> env;

  /// For Streamable HTTP.
  std::string url;
  std::map<std::string, std::string> headers;

  /// To start and list its tools; and for one call.
  Duration start_timeout = std::chrono::seconds{30};
  Duration call_timeout = std::chrono::minutes{2};

  McpOAuth oauth;

  friend bool operator==(const McpServerSpec&, const McpServerSpec&) = default;
};

struct McpOptions {
  /// These, from 8 bytes, are redacted from the server's results and from messages about it.
  std::vector<std::string> secrets;

  /// Where its command runs. Empty: the current directory.
  std::filesystem::path directory;
  /// Confines it, with `directory` as its workspace.
  Sandbox sandbox = Sandbox::none();
  /// Asked before each start, on a thread that Tenter's file work shares, so keep it short. Any
  /// text that it gives keeps the server from starting.
  std::function<std::string()> objection;

  /// The state folder in which `tenter mcp login` has stored its logins. Empty: none is used.
  std::filesystem::path state_folder;
  /// Whose logins are used. Empty: the user's own.
  std::string tenant;
};

struct McpTool {
  Tool tool;
  /// As the server lists them.
  std::string name;
  std::string description;
  json::object input_schema;
};

struct McpStatus {
  std::string name;
  /// Why it failed to start or to list its tools; usually empty.
  std::string error;
  std::string protocol_version;
  std::vector<McpTool> tools;
  bool has_resources = false;
  /// It is being sent the token of a stored login.
  bool is_logged_in = false;
  /// Its `error` is that it wants a login.
  bool needs_login = false;
};

namespace detail {
class McpClient;
}  // namespace detail

/// A server of the Model Context Protocol, for `RunOptions::mcp_servers`. It starts when a run
/// first needs it, and again after it has died. Copies are the same server, which serves any number
/// of sessions on one loop, and ends with the last copy.
class McpServer {
 public:
  /// Throws `std::invalid_argument`.
  explicit McpServer(McpServerSpec spec, McpOptions options = {});

  [[nodiscard]] const McpServerSpec& spec() const;
  /// `mcp__NAME__`.
  [[nodiscard]] const std::string& prefix() const;

 private:
  friend class detail::McpClient;

  std::shared_ptr<detail::McpClient> client_;
};

/// Starts those that have not started, side by side, and says how each stands.
[[nodiscard]] Task<std::vector<McpStatus>> start_servers(std::vector<McpServer> servers);

/// Ends them for good, and waits for their processes. A started server keeps its loop from running
/// out of work until then.
[[nodiscard]] Task<> close_servers(std::vector<McpServer> servers);

}  // namespace tenter
