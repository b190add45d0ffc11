#pragma once

#include <optional>
#include <string>
#include <vector>

#include <tenter/runtime/agent_state.hpp>

#include "loop/budget.hpp"

namespace tenter {

/// A call of the latest reply, while any of that reply's calls lacks a result.
struct OpenCall {
  /// Its approver deferred, on these terms.
  std::optional<PendingApproval> question;
  std::optional<Approval> answer;
  std::optional<Message> result;
};

/// The state behind an `AgentState`. It keeps the history in a form that model APIs accept.
class Session {
 public:
  explicit Session(std::string id) : id_{std::move(id)} {}

  static Session& of(AgentState& state) { return *state.session_; }

  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] const std::vector<Message>& history() const { return history_; }
  /// The number of the latest reply.
  [[nodiscard]] int step() const { return step_; }
  /// The bytes of text in the history.
  [[nodiscard]] std::size_t size() const { return size_; }

  [[nodiscard]] bool is_answered() const {
    return history_.back().role == Role::assistant && open_calls_.empty();
  }
  [[nodiscard]] std::span<OpenCall> open_calls() { return open_calls_; }
  [[nodiscard]] const ToolCall& requested_call(std::size_t index) const {
    return history_.back().calls[index];
  }

  void add_prompt(std::string text);
  void add_reply(Message reply);
  void set_result(std::size_t index, std::string text, bool is_error);
  /// Moves the results into the history, if all are there. Returns whether they were.
  bool close_calls();

  /// The current run's, which outlasts a wait for approval.
  Budget budget;
  bool running = false;

 private:
  void add(Message message);

  std::string id_;
  std::vector<Message> history_;
  std::vector<OpenCall> open_calls_;
  int step_ = 0;
  std::size_t size_ = 0;
};

}  // namespace tenter
