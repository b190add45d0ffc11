#include <stdexcept>

#include <fmt/format.h>

#include <tenter/runtime/agent_state.hpp>

#include "posix/random.hpp"
#include "session/session.hpp"

namespace tenter {
namespace {

constexpr std::size_t session_id_length = 20;

}  // namespace

AgentState::AgentState(std::string prompt)
    : session_{std::make_unique<Session>(random_id(session_id_length))} {
  add_prompt(std::move(prompt));
}

AgentState::AgentState(AgentState&&) noexcept = default;
AgentState& AgentState::operator=(AgentState&&) noexcept = default;
AgentState::~AgentState() = default;

const std::string& AgentState::session_id() const {
  return session_->id();
}

std::span<const Message> AgentState::messages() const {
  return session_->history();
}

void AgentState::add_prompt(std::string prompt) {
  if (session_->running || !session_->open_calls().empty()) {
    throw std::logic_error{
        "cannot add a prompt in the middle of a run; let it end, or answer its approvals, first"};
  }
  session_->add_prompt(std::move(prompt));
}

std::vector<PendingApproval> AgentState::pending_approvals() const {
  std::vector<PendingApproval> pending;
  for (const OpenCall& call : session_->open_calls()) {
    if (call.question && !call.answer) pending.push_back(*call.question);
  }
  return pending;
}

void AgentState::answer(std::string_view call_id, Approval approval) {
  for (OpenCall& call : session_->open_calls()) {
    if (!call.question || call.answer || call.question->call_id != call_id) continue;
    if (approval.action() != Approval::Action::defer) call.answer = std::move(approval);
    return;
  }
  throw std::invalid_argument{
      fmt::format("no approval is pending for the call {}; see pending_approvals()", call_id)};
}

}  // namespace tenter
