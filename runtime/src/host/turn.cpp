#include "host/turn.hpp"

#include <algorithm>
#include <utility>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <tenter/hooks/hook_manager.hpp>
#include <tenter/io/text.hpp>
#include <tenter/llm/scripted_model.hpp>

#include "async/cancellation.hpp"
#include "async/uncancellable.hpp"
#include "core/calls.hpp"
#include "session/session.hpp"
#include "text/exception_text.hpp"

namespace tenter {
namespace {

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

Task<Turn::Outcome> Turn::take() {
  try {
    std::optional<Orders> orders = co_await premises_.ledger.begin_turn(key_, node_);
    if (!orders) co_return Outcome::done;
    co_await carry_out(std::move(*orders));
  } catch (const Outage&) {
    co_return Outcome::postponed;
  } catch (const HostError& error) {
    spdlog::error("session {}: {}", key_.id, printable_line(error.what()));
    co_return Outcome::postponed;
  } catch (const JournalError& error) {
    if (error.kind == JournalError::Kind::busy || met_outage_) co_return Outcome::postponed;
    if (!abandoned_) spdlog::error("session {}: {}", key_.id, printable_line(error.what()));
  } catch (const std::system_error& error) {
    spdlog::error("session {}: {}", key_.id, printable_line(error.what()));
    if (is_shortage(error)) co_return Outcome::postponed;
  } catch (...) {
    spdlog::error("session {}: {}", key_.id, printable_line(current_exception_text()));
  }
  co_return abandoned_&& outcome_ == Outcome::failed ? Outcome::abandoned : outcome_;
}

Task<> Turn::carry_out(Orders orders) {
  message_ = orders.current;
  std::erase_if(steering, [&](const Letter& letter) { return letter.number == message_; });
  heard_of_.insert(message_);
  orders.cancelled |= cancelled_message_ != 0 && cancelled_message_ == message_;
  audience_.insert(orders.audience.begin(), orders.audience.end());

  std::optional<AgentState> state;
  std::string unreadable;
  try {
    state = co_await AgentState::resume(JournalStore::as_journal(premises_.store), key_.id);
  } catch (const Outage&) {
    throw;
  } catch (const JournalError& error) {
    const bool may_pass = error.kind == JournalError::Kind::unusable &&
                          orders.crashes < premises_.options.limits.max_recoveries;
    if (may_pass || error.kind == JournalError::Kind::busy) throw;
    unreadable = to_utf8(error.what());
  }
  if (!state) co_return co_await close_unrecorded({.session_id = key_.id, .error = unreadable});

  session_ = &Session::of(*state);
  brief(orders);
  Equipment equipment = co_await equip(orders);
  equipment.options.emitter = &premises_.events;
  RunOptions closing{.emitter = &premises_.events, .hook_manager = equipment.options.hook_manager};
  closing.permission_guard = equipment.options.permission_guard;
  closing.hook_observer = equipment.options.hook_observer;
  RunResult result = co_await run_agent(*state, *equipment.model, std::move(equipment.tools),
                                        std::move(equipment.options));
  if (!session_->failure().empty())
    throw JournalError{JournalError::Kind::unusable, session_->failure()};
  // Another process has finished the run meanwhile.
  if (outcome_ == Outcome::failed) co_return co_await close_unrecorded(std::move(result));
  if (result.status != RunStatus::waiting && closing.hook_manager &&
      closing.hook_manager->has_hooks(Timing::session_end))
    co_await uncancellable(end_session(*state, std::move(closing)));
}

void Turn::brief(Orders& orders) {
  session_->supervisor = this;
  session_->link()->tenant = key_.tenant;
  session_->link()->hook_gate = [gate = premises_.hook_gate, tenant = key_.tenant] {
    return gate->enter(tenant);
  };
  session_->budget = session_->unfinished_budget();
  charged_tokens_ = session_->budget.tokens();

  const auto calls = session_->open_calls();
  for (std::size_t index = 0; index < calls.size(); ++index) {
    if (!calls[index].question) continue;
    has_questions_ = true;
    const auto answer = orders.answers.find(calls[index].question->id);
    if (answer != orders.answers.end()) session_->answer(index, answer->second);
  }
  if (orders.prompt) {
    session_->add(record::Took{message_});
    session_->add_prompt(std::move(*orders.prompt));
  }
  for (Letter& letter : orders.steering) steer(std::move(letter));
  std::ranges::sort(steering, {}, &Letter::number);

  note_tokens(premises_.ledger.is_out_of_tokens(orders.tokens));
  if (orders.superseded) ending = {RunStatus::cancelled};  // Its prompt stays in the history.
  if (orders.cancelled) end_at_once({RunStatus::cancelled});
}

/// With no equipment, the run only records its end.
Task<Equipment> Turn::equip(const Orders& orders) {
  if (orders.crashes > premises_.options.limits.max_recoveries) {
    end_at_once({RunStatus::failed,
                 fmt::format("the run was given up, because it was interrupted {} times; see the "
                             "host's log, then send another message",
                             orders.crashes)});
    co_return Equipment{&never_asked()};
  }
  try {
    Equipment equipment = co_await premises_.options.equip(key_, orders.workspace);
    if (!equipment.model) throw std::invalid_argument{"the run has no model; equip it with one"};
    co_return equipment;
  } catch (const HostError& error) {
    if (error.kind == HostError::Kind::unavailable) throw;
    end_at_once({RunStatus::failed, to_utf8(error.what())});
  } catch (const std::system_error& error) {
    if (is_shortage(error)) throw;
    end_at_once({RunStatus::failed, to_utf8(error.what())});
  } catch (...) {
    end_at_once({RunStatus::failed, current_exception_text()});
  }
  co_return Equipment{&never_asked()};
}

Task<> Turn::close_unrecorded(RunResult result) {
  co_await premises_.ledger.post(key_, node_,
                                 {.taken_messages = {message_}, .result = std::move(result)});
  outcome_ = Outcome::done;
}

void Turn::steer(Letter letter) {
  if (heard_of_.insert(letter.number).second) steering.push_back(std::move(letter));
}

bool Turn::hear(News news) {
  for (Letter& letter : news.steering) steer(std::move(letter));
  if (news.cancelled == 0) return false;
  cancelled_message_ = news.cancelled;
  if (news.cancelled != message_ || ends_at_once || outcome_ != Outcome::failed) return false;
  end_at_once({RunStatus::cancelled});
  return true;
}

void Turn::hand_over() {
  if (!ending) ending = {RunStatus::waiting};
}

void Turn::relay(const Event& event) {
  if (audience_.empty() && !premises_.feeds.has_reader(key_.id)) return;
  const StreamedEvent delta{0, std::string{to_string(event.type)}, json::serialize(to_json(event))};
  premises_.feeds.relay(key_.id, length_, delta);
  for (const std::string& node : audience_) premises_.fleet.relay(node, key_.id, length_, delta);
}

void Turn::end_at_once(Ending how) {
  if (!std::exchange(ends_at_once, true)) ending = std::move(how);
}

void Turn::note_tokens(bool are_used_up) {
  if (are_used_up && !ending) ending = {RunStatus::limit, premises_.ledger.out_of_tokens().what()};
}

/// The claim was taken under the same lease as the seat, or else this throws.
void Turn::require_seat(bool starts_a_tool) {
  const Standing standing = premises_.fleet.standing();
  if (standing.node != node_ || (starts_a_tool && !standing.is_sure)) abandon();
  if (abandoned_) throw JournalError{JournalError::Kind::unusable, "the host has stopped the run"};
}

Task<> Turn::commit(std::int64_t expected, std::vector<Record> records) {
  require_seat(false);
  for (const Record& record : records) {
    if (const auto* result = record.as<record::Result>()) running_calls_.erase(result->index);
  }
  try {
    note_tokens(
        co_await premises_.ledger.commit(key_, node_, expected, records, posting_of(records)));
  } catch (const Outage&) {
    met_outage_ = true;
    throw;
  }
  length_ = expected + std::ssize(records);
  premises_.feeds.publish(key_.id, expected, records);
  for (const std::string& node : audience_) premises_.fleet.advance(node, key_.id, length_);
  for (const Record& record : records) {
    if (record.as<record::RunFinished>()) outcome_ = Outcome::done;
    if (const auto* intent = record.as<record::Intent>()) {
      require_seat(true);
      running_calls_.insert(intent->index);
    }
  }
}

Posting Turn::posting_of(const std::vector<Record>& records) {
  Posting posting;
  posting.tokens = session_->budget.tokens() - charged_tokens_;
  charged_tokens_ += posting.tokens;
  for (const Record& record : records) {
    if (const auto* took = record.as<record::Took>())
      posting.taken_messages.push_back(took->message);
    if (const auto* finished = record.as<record::RunFinished>()) {
      // A run that is handed over waits for no call, and is queued again when it leaves its seat.
      if (finished->status != RunStatus::waiting || !session_->open_calls().empty())
        posting.result = session_->last_result();
    }
    const auto call = call_settled_by(record);
    if (!call) continue;
    if (has_questions_) posting.settled_calls.push_back(*call);
    // The call may have been cancelled since it asked.
    const auto open = session_->open_calls();
    const auto* asked = record.as<record::Asked>();
    if (asked && *call < open.size() && open[*call].question) {
      posting.questions.emplace_back(*call, *open[*call].question).second.args =
          arguments_of(asked->shown_args());
      has_questions_ = true;
    }
  }
  return posting;
}

Task<std::shared_ptr<void>> Turn::await_process_permit() {
  return premises_.tool_gate->enter(key_.tenant);
}

}  // namespace tenter
