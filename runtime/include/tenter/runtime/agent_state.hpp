#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <tenter/llm/message.hpp>
#include <tenter/runtime/approval.hpp>

namespace tenter {

/// A call whose approver deferred.
struct PendingApproval {
  std::string call_id;
  std::string tool;
  json::object args;
  std::string reason;
};

class Session;

/// All there is to a session: between runs it holds no coroutine, connection or descriptor.
/// One run at a time uses it, and it must outlive that run.
class AgentState {
 public:
  /// Starts a session with a random id.
  explicit AgentState(std::string prompt);
  AgentState(AgentState&&) noexcept;
  AgentState& operator=(AgentState&&) noexcept;
  ~AgentState();

  [[nodiscard]] const std::string& session_id() const;

  /// The history so far. A reply's results follow it, in the order of its calls, once all exist.
  [[nodiscard]] std::span<const Message> messages() const;

  /// Gives the next run something to answer. Throws `std::logic_error` during a run, or while one
  /// is waiting.
  void add_prompt(std::string prompt);

  /// What a `waiting` run has no answer for.
  [[nodiscard]] std::vector<PendingApproval> pending_approvals() const;

  /// Settles a pending approval; call `run_agent` again to go on. The call's hooks then run anew,
  /// and the answer stands if its final arguments are the same. Throws `std::invalid_argument` if
  /// no such approval is pending.
  void answer(std::string_view call_id, Approval approval);

 private:
  friend class Session;

  std::unique_ptr<Session> session_;
};

}  // namespace tenter
