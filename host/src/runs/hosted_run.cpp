#include "runs/hosted_run.hpp"

#include <algorithm>
#include <utility>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include <tenter/hooks/hook_manager.hpp>
#include <tenter/io/cancellation.hpp>
#include <tenter/io/condition.hpp>
#include <tenter/io/text.hpp>
#include <tenter/llm/scripted_model.hpp>

#include "async/scope_exit.hpp"
#include "async/uncancellable.hpp"
#include "core/calls.hpp"
#include "log/log.hpp"
#include "session/session.hpp"
#include "text/exception_text.hpp"

namespace tenter {
namespace {

constexpr Duration min_answer_poll = std::chrono::milliseconds{25};
constexpr Duration max_answer_poll = std::chrono::seconds{1};

Model& never_asked() {
  static ScriptedModel model;
  return model;
}

bool is_shortage(const std::system_error& error) {
  return error.code() == std::errc::too_many_files_open ||
         error.code() == std::errc::too_many_files_open_in_system;
}

/// The call that a record moves on from a question that it may have had.
std::optional<std::size_t> call_settled_by(const Record& record) {
  if (const auto* asked = record.as<record::Asked>()) return asked->index;
  if (const auto* answered = record.as<record::Answered>()) return answered->index;
  if (const auto* intent = record.as<record::Intent>()) return intent->index;
  if (const auto* result = record.as<record::Result>()) return result->index;
  return std::nullopt;
}

}  // namespace

Task<HostedRun::Outcome> HostedRun::execute() {
  try {
    std::optional<Assignment> assignment = co_await context_.tables.begin_run(key_, node_);
    if (!assignment) co_return Outcome::done;
    co_await carry_out(std::move(*assignment));
  } catch (const Outage&) {
    co_return Outcome::postponed;
  } catch (const HostError& error) {
    log_error("session {}: {}", key_.id, printable_line(error.what()));
    co_return Outcome::postponed;
  } catch (const JournalError& error) {
    if (error.kind == JournalError::Kind::busy || met_outage_) co_return Outcome::postponed;
    if (!is_abandoned) log_error("session {}: {}", key_.id, printable_line(error.what()));
  } catch (const std::system_error& error) {
    log_error("session {}: {}", key_.id, printable_line(error.what()));
    if (is_shortage(error)) co_return Outcome::postponed;
  } catch (...) {
    log_error("session {}: {}", key_.id, printable_line(current_exception_text()));
  }
  co_return is_abandoned&& outcome_ == Outcome::failed ? Outcome::abandoned : outcome_;
}

Task<> HostedRun::carry_out(Assignment assignment) {
  message_ = assignment.current;
  std::erase_if(steering, [&](const QueuedMessage& message) { return message.number == message_; });
  heard_of_.insert(message_);
  assignment.cancelled |= cancelled_message_ != 0 && cancelled_message_ == message_;
  reader_nodes_.insert(assignment.reader_nodes.begin(), assignment.reader_nodes.end());

  std::optional<AgentState> state;
  std::string unreadable;
  try {
    state = co_await AgentState::resume(JournalStore::as_journal(context_.store), key_.id);
  } catch (const Outage&) {
    throw;
  } catch (const JournalError& error) {
    const bool may_pass = error.kind == JournalError::Kind::unusable &&
                          assignment.crashes < context_.options.limits.max_recoveries;
    if (may_pass || error.kind == JournalError::Kind::busy) throw;
    unreadable = to_utf8(error.what());
  }
  if (!state)
    co_return co_await close_unrecorded(
        {.session_id = key_.id, .error = unreadable, .reason = EndReason::journal_error});

  session_ = &Session::of(*state);
  const ScopeExit in_memory{[this] { session_ = nullptr; }};
  prepare(assignment);
  Equipment equipment = co_await equip(assignment);
  equipment.options.emitter = &context_.events;
  RunOptions closing{.emitter = &context_.events, .hook_manager = equipment.options.hook_manager};
  closing.permission_guard = equipment.options.permission_guard;
  closing.hook_observer = equipment.options.hook_observer;
  RunResult result = co_await run_agent(*state, *equipment.model, std::move(equipment.tools),
                                        std::move(equipment.options));
  if (!session_->failure().empty())
    throw JournalError{JournalError::Kind::unusable, session_->failure()};
  // Another process has finished the run meanwhile.
  if (outcome_ == Outcome::failed) co_return co_await close_unrecorded(std::move(result));
  if (result.reason == EndReason::approval) context_.paused.keep(*session_);
  if (result.status != RunStatus::waiting && closing.hook_manager &&
      closing.hook_manager->has_hooks(Timing::session_end))
    co_await uncancellable(end_session(*state, std::move(closing)));
}

void HostedRun::prepare(Assignment& assignment) {
  session_->control = this;
  context_.paused.restore(*session_);
  SessionResources& resources = *session_->resources();
  resources.tenant = key_.tenant;
  resources.hook_gate = [gate = context_.hook_gate, tenant = key_.tenant] {
    return gate->enter(tenant);
  };
  resources.host_listener = context_.options.hook_observer;
  resources.take_late_record = [late = std::weak_ptr{context_.late_records},
                                id = key_.id](Record record) {
    if (const auto records = late.lock()) records->add(id, std::move(record));
  };
  take_late_records();
  charged_tokens_ = session_->state().total_tokens;

  const auto& calls = session_->state().open_calls;
  for (std::size_t index = 0; index < calls.size(); ++index) {
    if (!calls[index].question) continue;
    has_questions_ = true;
    const auto answer = assignment.answers.find(calls[index].question->id);
    if (answer != assignment.answers.end()) session_->answer(index, answer->second);
  }
  if (assignment.prompt) {
    session_->add(record::Took{message_});
    session_->add_prompt(std::move(*assignment.prompt));
  }
  for (QueuedMessage& message : assignment.steering) steer(std::move(message));
  std::ranges::sort(steering, {}, &QueuedMessage::number);

  note_tokens(context_.tables.is_out_of_tokens(assignment.tokens));
  if (assignment.superseded) ending = {EndReason::cancelled};  // Its prompt stays in the history.
  if (assignment.cancelled) end_at_once({EndReason::cancelled});
}

void HostedRun::take_late_records() {
  if (!session_) return;
  for (Record& record : context_.late_records->take(key_.id)) session_->add(std::move(record.body));
}

/// With no equipment, the run only records its end.
Task<Equipment> HostedRun::equip(const Assignment& assignment) {
  if (assignment.crashes > context_.options.limits.max_recoveries) {
    end_at_once({EndReason::error,
                 fmt::format("the run was given up, because it was interrupted {} times; see the "
                             "host's log, then send another message",
                             assignment.crashes)});
    co_return Equipment{&never_asked()};
  }
  try {
    Equipment equipment = co_await context_.options.equip(key_, assignment.workspace);
    if (!equipment.model) throw std::invalid_argument{"the run has no model; equip it with one"};
    co_return equipment;
  } catch (const HostError& error) {
    if (error.kind == HostError::Kind::unavailable) throw;
    end_at_once({EndReason::error, to_utf8(error.what())});
  } catch (const std::system_error& error) {
    if (is_shortage(error)) throw;
    end_at_once({EndReason::error, to_utf8(error.what())});
  } catch (...) {
    end_at_once({EndReason::error, current_exception_text()});
  }
  co_return Equipment{&never_asked()};
}

Task<> HostedRun::close_unrecorded(RunResult result) {
  co_await context_.tables.post(key_, node_,
                                {.taken_messages = {message_}, .result = std::move(result)});
  outcome_ = Outcome::done;
}

void HostedRun::steer(QueuedMessage message) {
  if (heard_of_.insert(message.number).second) steering.push_back(std::move(message));
}

bool HostedRun::update(RunUpdates updates) {
  for (QueuedMessage& message : updates.steering) steer(std::move(message));
  if (updates.cancelled == 0) return false;
  cancelled_message_ = updates.cancelled;
  if (updates.cancelled != message_ || ends_at_once || outcome_ != Outcome::failed) return false;
  end_at_once({EndReason::cancelled});
  return true;
}

void HostedRun::hand_over() {
  if (!ending) ending = {EndReason::handover};
}

void HostedRun::relay(const Event& event) {
  if (reader_nodes_.empty() && !context_.feeds.has_reader(key_.id)) return;
  const StreamedEvent delta = streamed(event);
  context_.feeds.relay(key_.id, length_, delta);
  for (const std::string& node : reader_nodes_) context_.fleet.relay(node, key_.id, length_, delta);
}

void HostedRun::end_at_once(Ending how) {
  if (!std::exchange(ends_at_once, true)) ending = std::move(how);
}

void HostedRun::note_tokens(bool are_used_up) {
  if (are_used_up && !ending)
    ending = {EndReason::tenant_tokens, context_.tables.out_of_tokens().what()};
}

/// Throws unless this node is still the one that leased the session.
void HostedRun::require_lease(bool starts_a_tool) {
  const NodeStatus status = context_.fleet.status();
  if (status.node != node_ || (starts_a_tool && !status.is_sure)) is_abandoned = true;
  if (is_abandoned)
    throw JournalError{JournalError::Kind::unusable, "the host has stopped the run"};
}

Task<> HostedRun::commit(std::int64_t expected, std::vector<Record> records) {
  require_lease(false);
  for (const Record& record : records) {
    if (const auto* result = record.as<record::Result>()) running_calls_.erase(result->index);
    if (const auto* asked = record.as<record::Asked>(); asked && !asked->is_live)
      running_calls_.erase(asked->index);
  }
  try {
    note_tokens(
        co_await context_.tables.commit(key_, node_, expected, records, changes_for(records)));
  } catch (const Outage&) {
    met_outage_ = true;
    throw;
  }
  length_ = expected + std::ssize(records);
  context_.feeds.publish(key_.id, expected, records);
  for (const std::string& node : reader_nodes_) context_.fleet.advance(node, key_.id, length_);
  for (const Record& record : records) {
    if (record.as<record::RunFinished>()) outcome_ = Outcome::done;
    if (const auto* intent = record.as<record::Intent>()) {
      require_lease(true);
      running_calls_.insert(intent->index);
    }
  }
}

TableChanges HostedRun::changes_for(const std::vector<Record>& records) {
  TableChanges changes;
  changes.tokens = session_->state().total_tokens - charged_tokens_;
  charged_tokens_ += changes.tokens;
  for (const Record& record : records) {
    if (const auto* took = record.as<record::Took>())
      changes.taken_messages.push_back(took->message);
    if (const auto* finished = record.as<record::RunFinished>()) {
      // A run that is handed over waits for no call, and is queued again when it gives up its
      // lease.
      if (finished->reason != EndReason::handover) changes.result = session_->last_result();
    }
    const auto call = call_settled_by(record);
    if (!call) continue;
    if (has_questions_) changes.settled_calls.push_back(*call);
    // The call may have been answered or cancelled since it asked.
    const SessionState& state = session_->state();
    const auto* asked = record.as<record::Asked>();
    if (asked && *call < state.open_calls.size() && state.open_calls[*call].question &&
        !state.open_calls[*call].answer) {
      const ToolCall& request = state.requested_call(*call);
      changes.questions.emplace_back(
          *call, PendingApproval{request.id, request.name, arguments_of(asked->shown_args()),
                                 asked->reason, asked->id});
      has_questions_ = true;
    }
  }
  return changes;
}

Task<std::shared_ptr<void>> HostedRun::await_process_permit() {
  return context_.tool_gate->enter(key_.tenant);
}

std::shared_ptr<void> HostedRun::try_background_permit() {
  return context_.background_gate->try_to_enter(key_.tenant);
}

/// The table has the answer, whichever node took it, and also an expiry.
Task<std::optional<Approval>> HostedRun::await_answer(std::string id) {
  const auto caller = co_await asio::this_coro::cancellation_state;
  Condition pause;
  for (const auto start = Clock::now(); !is_cancelled(caller);) {
    co_await pause.wait(
        deadline_after(std::clamp((Clock::now() - start) / 8, min_answer_poll, max_answer_poll)));
    try {
      if (auto answer = co_await uncancellable(context_.tables.answer_to(id))) co_return answer;
    } catch (const JournalError& error) {
      log_debug("{}", printable_line(error.what()));
    }
  }
  co_return std::nullopt;
}

}  // namespace tenter
