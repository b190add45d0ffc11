#pragma once

#include <memory>
#include <set>

#include <tenter/io/json_rpc.hpp>
#include <tenter/runtime/events.hpp>

#include "setup/agent.hpp"

namespace tenter::app {

/// What an editor's sessions in one folder share.
class Project {
 public:
  /// Blocks, and throws `UsageError`.
  Project(const AgentChoice& choice, const Workspace& workspace) : agent_{choice, workspace} {}

  /// `agent` may be used, and stays as it is, while the result lives.
  Task<std::shared_ptr<const void>> hold_settings();
  /// The same, but first reads the settings again, unless they are held.
  Task<std::shared_ptr<const void>> begin_run();
  /// The same server for every session that names it. Throws `std::invalid_argument`.
  McpServer server_for(const McpServerSpec& spec);
  Task<> close();

  [[nodiscard]] const Agent& agent() const { return agent_; }

 private:
  Agent agent_;
  std::vector<McpServer> editors_servers_;
  std::shared_ptr<const void> holds_ = std::make_shared<bool>();
  bool is_refreshing_ = false;
};

/// One session of an editor. Its tasks expect that a cancellation does not throw.
class EditorSession {
 public:
  EditorSession(detail::RpcPeer& editor, std::shared_ptr<Project> its_project, AgentState state);

  /// For later prompts.
  void use_servers(std::vector<McpServerSpec> specs);
  void replay();
  /// Gives the reason why the turn stopped.
  Task<std::string_view> prompt(std::string text, json::value request_id);
  void cancel();
  /// Cancels the turn, and runs the `session_end` hooks.
  Task<> end();

  Task<Approval> ask(const ApprovalRequest& request);

  [[nodiscard]] const std::string& id() const { return state_.session_id(); }
  [[nodiscard]] const std::filesystem::path& workspace() const { return state_.workspace(); }

  const std::shared_ptr<Project> project;

 private:
  void show(json::object update);
  void warn_once(const std::string& warning);
  Task<> await_turns_end() const;
  Task<> admit_servers();
  Task<std::string> objection_to(const McpServerSpec& spec);
  Task<RunOptions> equip();
  std::string_view conclude(const RunResult& result, bool was_heard);

  detail::RpcPeer& editor_;
  AgentState state_;
  EventEmitter events_;
  /// The editor's, before and after the policy has had its say.
  std::vector<McpServerSpec> offered_servers_;
  std::vector<McpServer> servers_;
  std::set<std::string> shown_warnings_;
  /// The request of the turn that is under way; or null.
  json::value turn_;
  bool is_cancelling_ = false;
};

}  // namespace tenter::app
