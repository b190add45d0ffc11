#pragma once

#include <map>

#include "acp/editor_session.hpp"
#include "input/field.hpp"

namespace tenter::app {

/// The agent's side of ACP: it answers an editor's requests, and keeps its sessions.
class EditorAgent {
 public:
  /// `options` have a journal.
  EditorAgent(const asio::any_io_executor& executor, AgentOptions options,
              std::function<void(std::string)> send);

  void receive(std::string_view line);
  /// The editor has gone. Cancels the prompts, and ends the sessions. Await it before this goes.
  Task<> close();

 private:
  using Session = std::shared_ptr<EditorSession>;

  Task<json::object> on_request(const detail::RpcCall& call);
  void on_notification(const detail::RpcCall& call);
  Task<json::object> dispatch(const detail::RpcCall& call, const Field& params);

  Task<json::object> new_session(const Field& params);
  Task<Session> take_up(const Field& params);
  Task<json::object> list_sessions(const Field& params);
  Task<> close_session(Session session);

  Task<std::shared_ptr<Project>> project_in(std::filesystem::path folder);
  [[nodiscard]] Session session_in(const Field& params) const;

  /// For each project, in its own workspace.
  AgentOptions options_;
  bool shows_forms_ = false;
  detail::RpcPeer editor_;
  /// Each lasts as long as its sessions.
  std::map<std::filesystem::path, std::weak_ptr<Project>> projects_;
  std::map<std::string, Session, std::less<>> sessions_;
};

}  // namespace tenter::app
