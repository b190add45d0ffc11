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

#include "agents/session_equipment.hpp"
#include "async/blocking.hpp"
#include "async/scope_exit.hpp"
#include "async/uncancellable.hpp"
#include "core/calls.hpp"
#include "log/log.hpp"
#include "records/approval_kind.hpp"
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

/// Tells apart the open calls of a tree of sessions.
std::size_t place_of(int child, std::size_t index) {
  return (static_cast<std::size_t>(child) << 32U) + index;
}

/// The call may have been answered or cancelled since.
std::optional<NewWait> wait_begun_by(const Record& record, int child, const SessionState& root) {
  const TreeCall call{child, root.state_of(child), call_settled_by(record).value()};
  if (!call.state || call.index >= call.state->open_calls.size()) return std::nullopt;
  const ToolCall& request = call.request();
  NewWait wait{
      place_of(child, call.index), root.step, {child_call_id(child, request.id), request.name}};
  wait.child = child;
  if (const auto* asked = record.as<record::Asked>(); asked && call.awaits_answer()) {
    wait.call.args = arguments_of(asked->shown_args());
    wait.call.reason = asked->reason;
    wait.call.id = asked->id;
    wait.call.diff = asked->diff;
    wait.call.agent = root.agent_of(child);
    wait.kind = approval_kind(*asked, request.name);
    return wait;
  }
  const auto* intent = record.as<record::Intent>();
  if (!intent || !call.open().waits_for_client()) return std::nullopt;
  wait.call.args =
      arguments_of(intent->trace.args.empty() ? request.arguments : intent->trace.args);
  wait.call.id = intent->wait_id;
  wait.is_for_client = true;
  return wait;
}

/// What a streamed event has beyond the fields of an `Event`.
json::object further_fields(const NewWait& wait, const SessionState& root) {
  json::object more;
  if (!wait.is_for_client) more["kind"] = wait.kind;
  if (wait.child == 0) return more;
  for (const TreeCall& call : root.open_calls_under(0)) {
    if (call.open().child == wait.child)
      more["parent_call_id"] = child_call_id(call.child, call.request().id);
  }
  return more;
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
  message = assignment.current;
  std::erase_if(steering, [&](const QueuedMessage& one) { return one.number == message; });
  heard_of_.insert(message);
  assignment.cancelled |= cancelled_message_ != 0 && cancelled_message_ == message;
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
  if (equipment.options.tracer) state->set_trace_parent(std::move(assignment.trace_parent));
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
  resources.hook_gate = [gate = context_.node->hook_gate, tenant = key_.tenant] {
    return gate->enter(tenant);
  };
  resources.host_listener = context_.options.hook_observer;
  resources.take_late_record = [late = std::weak_ptr{context_.late_records},
                                id = key_.id](Record record) {
    if (const auto records = late.lock()) records->add(id, std::move(record));
  };
  take_late_records();
  charged_tokens_ = session_->state().total_tokens;

  for (const TreeCall& call : session_->state().open_calls_under()) {
    if (call.open().waits_for_client()) has_questions_ = true;
    if (!call.open().question) continue;
    has_questions_ = true;
    const auto answer = assignment.answers.find(call.open().question->id);
    if (answer != assignment.answers.end()) session_->answer(call, answer->second);
  }
  client_results = std::move(assignment.client_results);
  if (assignment.prompt) {
    session_->add(record::Took{message});
    session_->add_prompt(std::move(*assignment.prompt), std::move(assignment.images));
  }
  for (QueuedMessage& one : assignment.steering) steer(std::move(one));
  std::ranges::sort(steering, {}, &QueuedMessage::number);

  if (!ending) ending = std::move(assignment.used_up);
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
    co_return no_equipment();
  }
  try {
    co_return co_await own_equipment(assignment.workspace);
  } catch (const HostError& error) {
    if (error.kind == HostError::Kind::unavailable) throw;
    end_at_once({EndReason::error, to_utf8(error.what())});
  } catch (const std::system_error& error) {
    if (is_shortage(error)) throw;
    end_at_once({EndReason::error, to_utf8(error.what())});
  } catch (...) {
    end_at_once({EndReason::error, current_exception_text()});
  }
  co_return no_equipment();
}

Equipment HostedRun::no_equipment() {
  client_results.clear();  // No hook could check or redact them.
  return {&never_asked()};
}

Task<Equipment> HostedRun::own_equipment(const std::string& workspace) {
  Equipment equipment = co_await context_.options.equip(key_, workspace);
  if (!equipment.model) throw std::invalid_argument{"the run has no model; equip it with one"};
  if (const json::value& agent = session_->state().agent; !agent.is_null()) {
    equipment = co_await blocking(
        [&] { return equipped_as(parse_session_agent(agent), std::move(equipment)); });
  }
  if (context_.options.limits.cost_usd_per_tenant > 0 && !equipment.options.price) {
    throw std::invalid_argument{
        fmt::format("the tenant's limit on cost needs a price for {}; ask the operator to set one",
                    equipment.model_name.empty() ? "the model" : equipment.model_name)};
  }
  model_name_ = equipment.model_name;
  co_return equipment;
}

Task<> HostedRun::close_unrecorded(RunResult result) {
  result.message_id = message;
  TableChanges changes{
      .message = message, .taken_messages = {message}, .result = std::move(result)};
  add_deliveries(changes);
  co_await context_.tables.post(key_, node_, std::move(changes));
  outcome_ = Outcome::done;
}

void HostedRun::steer(QueuedMessage queued) {
  if (heard_of_.insert(queued.number).second) steering.push_back(std::move(queued));
}

bool HostedRun::update(RunUpdates updates) {
  for (QueuedMessage& one : updates.steering) steer(std::move(one));
  if (updates.cancelled == 0) return false;
  cancelled_message_ = updates.cancelled;
  if (updates.cancelled != message || ends_at_once || outcome_ != Outcome::failed) return false;
  end_at_once({EndReason::cancelled});
  return true;
}

void HostedRun::hand_over() {
  if (!ending) ending = {EndReason::handover};
}

void HostedRun::relay(const Event& event) {
  if (event.type == EventType::retry) reply_.clear();
  if (event.type == EventType::text_delta) {
    // Readers may still show the start of this reply, from a node that has died since.
    if (std::exchange(reply_step_, event.step) == 0)
      tell_readers({.type = EventType::reply_so_far, .session_id = key_.id, .step = event.step});
    reply_ += event.text;
  }
  tell_readers(event);
}

void HostedRun::repeat_reply() {
  if (reply_.empty()) return;
  tell_readers({.type = EventType::reply_so_far,
                .session_id = key_.id,
                .step = reply_step_,
                .text = reply_});
}

void HostedRun::tell_readers(const Event& event) {
  if (reader_nodes_.empty() && !context_.feeds.has_reader(key_.id)) return;
  const StreamedEvent delta = streamed(event);
  context_.feeds.relay(key_.id, length_, delta);
  for (const std::string& node : reader_nodes_) context_.fleet.relay(node, key_.id, length_, delta);
}

void HostedRun::end_at_once(Ending how) {
  if (!std::exchange(ends_at_once, true)) ending = std::move(how);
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
  for (const Record& stored : records) {
    const auto& [child, record] = stored.unwrapped();
    if (const auto* result = record.as<record::Result>())
      running_calls_.erase(place_of(child, result->index));
    if (const auto* asked = record.as<record::Asked>(); asked && !asked->is_live)
      running_calls_.erase(place_of(child, asked->index));
  }
  try {
    TableChanges changes = changes_for(records);
    const bool has_deliveries = !changes.deliveries.empty();
    auto used_up =
        co_await context_.tables.commit(key_, node_, expected, records, std::move(changes));
    if (!ending) ending = std::move(used_up);
    if (has_deliveries) context_.webhooks.wake();
  } catch (const Outage&) {
    met_outage_ = true;
    throw;
  }
  length_ = expected + std::ssize(records);
  context_.feeds.publish(key_.id, expected, records);
  for (const std::string& node : reader_nodes_) context_.fleet.advance(node, key_.id, length_);
  for (const Record& stored : records) {
    if (stored.as<record::RunFinished>()) outcome_ = Outcome::done;
    if (stored.as<record::Replied>() || stored.as<record::RunFinished>()) reply_.clear();
    const auto& [child, record] = stored.unwrapped();
    if (const auto* intent = record.as<record::Intent>()) {
      if (!intent->wait_id.empty() || intent->child) continue;
      require_lease(true);
      running_calls_.insert(place_of(child, intent->index));
    }
  }
}

TableChanges HostedRun::changes_for(const std::vector<Record>& records) {
  const SessionState& state = session_->state();
  TableChanges changes{
      .message = message, .tokens = state.total_tokens - charged_tokens_, .model = model_name_};
  charged_tokens_ += changes.tokens;
  for (const Record& stored : records) {
    const auto& [child, record] = stored.unwrapped();
    if (const auto* took = record.as<record::Took>())
      changes.taken_messages.push_back(took->message);
    if (const auto* reply = record.as<record::Replied>())
      changes.usage += reply->usage.value_or(Usage{});
    if (const auto* spent = record.as<record::Spent>()) changes.usage += spent->usage;
    if (const auto* finished = stored.as<record::RunFinished>()) {
      changes.total_usage = state.total_usage;
      // A run that is handed over waits for no call, and is queued again when it gives up its
      // lease.
      if (finished->reason != EndReason::handover) changes.result = session_->last_result();
    }
    const auto call = call_settled_by(record);
    if (!call) continue;
    if (has_questions_) changes.settled_calls.push_back(place_of(child, *call));
    if (auto wait = wait_begun_by(record, child, state)) {
      changes.waits.push_back(std::move(*wait));
      has_questions_ = true;
    }
  }
  add_deliveries(changes);
  return changes;
}

void HostedRun::add_deliveries(TableChanges& changes) const {
  const bool has_finished = changes.result && changes.result->status != RunStatus::waiting;
  if ((!has_finished && changes.waits.empty()) || !context_.webhooks.has_listener(key_.tenant))
    return;
  const auto add = [&](Event event, const json::object& more = {}) {
    event.session_id = key_.id;
    context_.webhooks.add_deliveries(changes.deliveries, key_.tenant, event, more);
  };
  for (const NewWait& wait : changes.waits) {
    const auto& [place, step, waiting, is_for_client, child, kind] = wait;
    const std::string child_id = child_session_id(key_.id, child);
    const Invocation call = past_call(waiting.tool, waiting.args, waiting.call_id, step);
    add({.type = is_for_client ? EventType::tool_result_requested : EventType::approval_requested,
         .step = step,
         .text = waiting.reason,
         .call = &call,
         .diff = waiting.diff,
         .approval_id = is_for_client ? std::string_view{} : waiting.id,
         .agent = waiting.agent,
         .agent_session_id = child_id},
        further_fields(wait, session_->state()));
  }
  if (has_finished) add({.type = EventType::run_finished, .result = &*changes.result});
}

Task<std::shared_ptr<void>> HostedRun::await_process_permit() {
  return context_.node->tool_gate->enter(key_.tenant);
}

std::shared_ptr<void> HostedRun::try_background_permit() {
  return context_.node->background_gate->try_to_enter(key_.tenant);
}

/// The table has the answer, whichever node took it, and also an expiry.
Task<std::optional<Approval>> HostedRun::await_answer(std::string id) {
  const auto caller = co_await asio::this_coro::cancellation_state;
  Condition pause;
  for (const auto start = Clock::now(); !is_cancelled(caller);) {
    co_await pause.wait(
        deadline_after(std::clamp((Clock::now() - start) / 8, min_answer_poll, max_answer_poll)));
    if (auto answer = co_await find_answer(id)) co_return answer;
  }
  co_return std::nullopt;
}

Task<std::optional<Approval>> HostedRun::find_answer(std::string id) {
  try {
    co_return co_await uncancellable(context_.tables.answer_to(std::move(id)));
  } catch (const JournalError& error) {
    log_debug("{}", printable_line(error.what()));
  }
  co_return std::nullopt;
}

}  // namespace tenter
