#include <algorithm>
#include <stdexcept>

#include <fmt/format.h>

#include <tenter/io/cancellation.hpp>
#include <tenter/runtime/agent_state.hpp>

#include "async/blocking.hpp"
#include "core/calls.hpp"
#include "process/process_table.hpp"
#include "session/session.hpp"
#include "session/session_shadows.hpp"

namespace tenter {
namespace {

std::unique_ptr<SessionState> fold(const std::string& id, StoredSession& stored) {
  require_intact(id, stored);
  auto state = std::make_unique<SessionState>();
  for (const Record& record : std::exchange(stored.records, {})) state->apply(record);
  if (!state->is_deleted) return state;
  throw JournalError{JournalError::Kind::not_found,
                     fmt::format("the session {} was deleted; start a new one", id)};
}

Task<std::unique_ptr<Session>> load(std::shared_ptr<JournalStore> store, std::string id) {
  co_await SessionShadows::finish_writing(id);
  co_await store->claim(id);
  std::unique_ptr<Session> session;
  try {
    StoredSession stored = co_await store->read(id);
    auto state = co_await computing([&] { return fold(id, stored); });
    session = std::make_unique<Session>(id, store, stored.length, std::move(state));
  } catch (...) {
    store->release(id);
    throw;
  }

  const bool was_interrupted = !session->state().ending && session->step() > 0;
  if (was_interrupted && !co_await blocking([&] { return kill_marked(process_marker(id)); })) {
    throw JournalError{
        JournalError::Kind::busy,
        fmt::format(
            "a command of the session {} is still running and does not die; try again later", id)};
  }
  co_return session;
}

}  // namespace

AgentState::AgentState(std::string prompt, const SessionOptions& options, Images images)
    : session_{std::make_unique<Session>(
          JournalStore::of(options.journal ? *options.journal : Journal::in_memory()),
          opening_of(options.workspace ? options.workspace->root() : "", options.tenant,
                     options.metadata))} {
  add_prompt(std::move(prompt), std::move(images));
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
  return session_->state().history;
}

std::string_view AgentState::users_words(std::size_t position) const {
  const auto prompts = session_->state().window.prompts();
  const auto found = std::ranges::lower_bound(prompts, position, {}, &PinnedText::position);
  return found != prompts.end() && found->position == position ? found->text : "";
}

bool AgentState::is_answered() const {
  return session_->is_settled();
}

void AgentState::add_prompt(std::string prompt, Images images) {
  const Session::Use use{*session_};
  require_few_images(images.size());
  session_->add_prompt(std::move(prompt), std::move(images));
}

void AgentState::set_trace_parent(TraceContext parent) {
  session_->trace_parent = std::make_unique<const TraceContext>(std::move(parent));
}

std::vector<PendingApproval> AgentState::pending_approvals() const {
  std::vector<PendingApproval> pending;
  const SessionState& state = session_->state();
  for (const TreeCall& call : state.open_calls_under()) {
    if (!call.awaits_answer()) continue;
    const record::Asked& asked = *call.open().question;
    pending.push_back({child_call_id(call.child, call.request().id), call.request().name,
                       arguments_of(asked.args), asked.reason, asked.id, asked.diff, asked.rules,
                       state.agent_of(call.child)});
  }
  return pending;
}

void AgentState::answer(std::string_view call_id, const Approval& approval) {
  const std::vector<TreeCall> calls = session_->state().open_calls_under();
  const auto asked = std::ranges::find_if(calls, [&](const TreeCall& call) {
    return call.awaits_answer() && child_call_id(call.child, call.request().id) == call_id;
  });
  if (asked == calls.end()) {
    throw std::invalid_argument{
        fmt::format("no approval is pending for the call {}; see pending_approvals()", call_id)};
  }
  if (approval.action() != Approval::Action::defer) session_->answer(*asked, approval);
}

void AgentState::grant(std::vector<std::string> rules) {
  session_->grant(std::move(rules));
}

}  // namespace tenter
