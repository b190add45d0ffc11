#pragma once

#include "mcp/catalogue.hpp"
#include "mcp/negotiation.hpp"

namespace tenter::detail {

/// What stands behind an `McpServer`, through all lives of its link. Its tasks must be awaited
/// shielded. Starting and listing run in the background, so that one session's cancellation does
/// not undo them for the others.
class McpClient : public std::enable_shared_from_this<McpClient> {
 public:
  McpClient(McpServerSpec given_spec, McpOptions options);
  McpClient(const McpClient&) = delete;
  McpClient& operator=(const McpClient&) = delete;
  ~McpClient();

  static McpClient& of(const McpServer& server) { return *server.client_; }

  /// Begins to start the server or to list its tools, if that is due.
  void wake(const asio::any_io_executor& executor);
  /// Waits for that: in full the first time, briefly if there is a list to go on with, and not at
  /// all after a failure. So a server that hangs or is busy holds up no other work for long.
  Task<> settle();
  /// Null until there is one. A new pointer means a changed list.
  [[nodiscard]] const std::shared_ptr<const mcp::Catalogue>& catalogue() const {
    return catalogue_;
  }
  [[nodiscard]] bool has_resources() const { return has_resources_; }
  [[nodiscard]] McpStatus status() const;

  /// As `mcp::resource_listing`. With both, a failure is an error result.
  Task<ToolResult> list_resources(std::string filter);
  Task<ToolResult> read_resource(const std::string& uri);

  Task<> close();

  const McpServerSpec spec;
  const std::string prefix;

 private:
  [[nodiscard]] bool is_connected() const { return agreed_.link && !agreed_.link->is_broken; }
  [[nodiscard]] bool is_due() const;
  void begin_refresh(const asio::any_io_executor& executor);
  static Task<> refresh(std::shared_ptr<McpClient> self);
  Task<bool> still_lacks_login();
  Task<> connect_and_list(Deadline deadline);
  void note_failure(std::string error, bool needs_login = false);

  static Task<ToolResult> call(std::weak_ptr<McpClient> client, mcp::Route route, Invocation call);
  Task<ToolResult> ask_to_the_end(mcp::Question question);
  Task<json::object> ask(mcp::Question question);
  Task<std::shared_ptr<mcp::Link>> working_link();
  Task<ToolResult> explained(Task<ToolResult> work);
  Task<ToolResult> result_or_error(Task<ToolResult> work);
  void check_link(const asio::any_io_executor& executor);
  static Task<> drop_link_if_stuck(std::shared_ptr<McpClient> self);

  McpOptions options_;
  /// Null if it takes no login.
  std::shared_ptr<oauth::TokenSource> tokens_;
  mcp::Agreement agreed_;
  std::shared_ptr<const mcp::Catalogue> catalogue_;
  std::string listing_digest_;
  bool has_resources_ = false;
  std::string error_;
  bool needs_login_ = false;
  /// When to try again after a failure, or else to list again where no change would be heard of.
  Deadline next_look_;
  std::size_t calls_in_flight_ = 0;
  bool is_closed_ = false;
  Background tasks_;
  Condition task_ended_;
  bool is_refreshing_ = false;
  bool is_checking_link_ = false;
  /// Until when runs wait for the refresh that is under way.
  Deadline wait_until_;
};

}  // namespace tenter::detail
