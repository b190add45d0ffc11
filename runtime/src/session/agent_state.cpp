#include <algorithm>
#include <stdexcept>

#include <fmt/format.h>

#include <tenter/runtime/agent_state.hpp>

#include "async/blocking.hpp"
#include "async/cancellation.hpp"
#include "core/calls.hpp"
#include "process/process_table.hpp"
#include "session/session.hpp"

namespace tenter {
namespace {

Task<std::unique_ptr<Session>> load(std::shared_ptr<JournalStore> store, std::string id) {
  co_await store->claim(id);
  StoredSession stored;
  try {
    stored = co_await store->read(id, 0);
    require_intact(id, stored);
  } catch (...) {
    store->release(id);
    throw;
  }
  auto session = std::make_unique<Session>(id, std::move(store), stored.length);
  for (const Record& record : stored.records) session->replay(record);

  const bool was_interrupted = !session->ending() && session->step() > 0;
  if (was_interrupted && !co_await blocking([&] { return kill_marked(process_marker(id)); })) {
    throw JournalError{
        JournalError::Kind::busy,
        fmt::format(
            "a command of the session {} is still running and does not die; try again later", id)};
  }
  co_return session;
}

}  // namespace

AgentState::AgentState(std::string prompt, const SessionOptions& options)
    : session_{std::make_unique<Session>(
          new_session_id(),
          JournalStore::of(options.journal ? *options.journal : Journal::in_memory()), 0)} {
  session_->add(record::Opened{options.workspace ? options.workspace->root() : ""});
  add_prompt(std::move(prompt));
}

AgentState::AgentState(std::unique_ptr<Session> session) : session_{std::move(session)} {}
AgentState::AgentState(AgentState&& other) noexcept = default;
AgentState& AgentState::operator=(AgentState&& other) noexcept = default;
AgentState::~AgentState() = default;

Task<AgentState> AgentState::resume(Journal journal, std::string session_id) {
  co_return AgentState{co_await shielded(load(JournalStore::of(journal), std::move(session_id)))};
}

const std::string& AgentState::session_id() const {
  return session_->id();
}

Journal AgentState::journal() const {
  return JournalStore::as_journal(session_->store());
}

const std::filesystem::path& AgentState::workspace() const {
  return session_->workspace();
}

History AgentState::messages() const {
  return session_->history();
}

bool AgentState::is_answered() const {
  return session_->is_settled();
}

void AgentState::add_prompt(std::string prompt) {
  if (session_->running)
    throw std::logic_error{"cannot add a prompt during a run; let it end first"};
  session_->add_prompt(std::move(prompt));
}

std::vector<PendingApproval> AgentState::pending_approvals() const {
  std::vector<PendingApproval> pending;
  for (const OpenCall& call : session_->open_calls()) {
    if (call.question && !call.answer) pending.push_back(*call.question);
  }
  return pending;
}

void AgentState::answer(std::string_view call_id, const Approval& approval) {
  const auto calls = session_->open_calls();
  const auto asked = std::ranges::find_if(calls, [&](const OpenCall& call) {
    return call.question && !call.answer && call.question->call_id == call_id;
  });
  if (asked == calls.end()) {
    throw std::invalid_argument{
        fmt::format("no approval is pending for the call {}; see pending_approvals()", call_id)};
  }
  if (approval.action() == Approval::Action::defer) return;
  session_->answer(static_cast<std::size_t>(asked - calls.begin()), approval);
}

}  // namespace tenter
