#pragma once

#include <list>
#include <memory>
#include <set>

#include <tenter/runtime/events.hpp>

#include "acp/parameters.hpp"
#include "acp/project.hpp"
#include "rpc/json_rpc.hpp"

namespace tenter::app {

/// One session of an editor. Its tasks expect that a cancellation does not throw.
class EditorSession {
 public:
  EditorSession(detail::RpcPeer& editor, std::shared_ptr<Project> its_project, AgentState state);

  /// For later prompts.
  void use_servers(std::vector<McpServerSpec> specs);
  void replay();
  /// Gives the reason why the run stopped.
  Task<std::string_view> prompt(EditorPrompt given, json::value request_id);
  void cancel();
  /// Cancels the prompt, and runs the `session_end` hooks.
  Task<> end();

  Task<Approval> ask(const ApprovalRequest& request);
  /// For `ask_user`: in a form, or else as a choice among the options of a permission request.
  Task<Approval> ask_question(const ApprovalRequest& request, bool in_form);

  [[nodiscard]] const std::string& id() const { return state_.session_id(); }
  [[nodiscard]] const std::filesystem::path& workspace() const { return state_.workspace(); }

  const std::shared_ptr<Project> project;

 private:
  struct Prompt {
    json::value request_id;
    bool is_cancelled = false;
  };

  /// Nothing if the run is cancelled.
  Task<std::optional<json::object>> request_of_editor(std::string method, json::object params);
  void show(json::object update);
  void warn_once(const std::string& warning);
  Task<Images> take_images(EditorPrompt& given);
  Task<> admit_servers();
  Task<std::string> objection_to(const McpServerSpec& spec);
  Task<Equipment> equip();
  std::string_view conclude(const RunResult& result);

  detail::RpcPeer& editor_;
  AgentState state_;
  EventEmitter events_;
  /// The editor's, before and after the policy has had its say.
  std::vector<McpServerSpec> offered_servers_;
  std::vector<std::shared_ptr<const McpServer>> servers_;
  std::set<std::string> shown_warnings_;
  /// The first is under way. All but the last have been cancelled.
  std::list<Prompt> prompts_;
};

}  // namespace tenter::app
