#include "host/event_fold.hpp"

#include <algorithm>
#include <utility>

#include <boost/json/serialize.hpp>

#include <tenter/io/text.hpp>
#include <tenter/runtime/events.hpp>

#include "core/calls.hpp"
#include "journal/trail.hpp"
#include "text/time_text.hpp"

namespace tenter {
namespace {

using namespace std::chrono_literals;

/// What `to_json` says of an event that needs no call.
json::object details_of(const Event& event) {
  json::object details = to_json(event);
  details.erase("type");
  details.erase("session_id");
  return details;
}

std::string_view users_words(const record::Prompt& prompt) {
  const auto part = std::ranges::find(prompt.parts, record::Part::from_user, &record::Part::source);
  if (part == prompt.parts.end()) return {};
  return std::string_view{prompt.message->text}.substr(part->start, part->size);
}

bool is_news(const HookTrace& hook) {
  return !hook.error.empty() || !hook.notice.empty();
}

std::string_view type_of(const HookTrace& hook) {
  return to_string(hook.error.empty() ? EventType::hook_message : EventType::hook_failed);
}

json::object details_of(const HookTrace& hook) {
  return {{"hook", hook.name},
          {"timing", to_string(hook.timing)},
          {hook.error.empty() ? "text" : "error", hook.error.empty() ? hook.notice : hook.error}};
}

}  // namespace

void EventFold::add(const Record& record, std::vector<StreamedEvent>& events) {
  events_ = &events;
  time_ = record.time;
  if (stage_ == Stage::starting && !record.as<record::Hooked>()) {
    const auto* prompt = record.as<record::Prompt>();
    announce_run(prompt ? users_words(*prompt) : "");
    if (prompt) return;
  }
  std::visit([this](const auto& body) { on(body); }, record.body);
}

void EventFold::on(const record::Took& took) {
  messages_.push_back(took.message);
}

void EventFold::on(const record::RunStarted& /*started*/) {
  if (stage_ == Stage::between_runs) stage_ = Stage::starting;
}

void EventFold::announce_run(std::string_view prompt) {
  stage_ = Stage::running;
  json::object details{{"prompt", prompt}};
  if (!messages_.empty()) details["message_id"] = messages_.back();
  messages_.clear();
  emit("run_started", details);
  for (const HookTrace& hook : std::exchange(early_hooks_, {})) on(record::Hooked{hook});
}

void EventFold::on(const record::Prompt& prompt) {
  const auto messages = std::exchange(messages_, {});
  if (const std::string_view words = users_words(prompt); !words.empty()) {
    emit("steered",
         {{"text", words}, {"message_ids", json::array(messages.begin(), messages.end())}});
  }
}

void EventFold::on(const record::Replied& reply) {
  reply_ = reply.message;
  calls_.assign(reply_->calls.size(), {});
  for (std::size_t index = 0; index < calls_.size(); ++index)
    calls_[index].args = reply.shown_args(index);
  emit("message", details_of({.type = EventType::message,
                              .step = ++step_,
                              .message = reply_.get(),
                              .usage = reply.usage ? &*reply.usage : nullptr}));
}

void EventFold::on(const record::Asked& asked) {
  Call& call = announce_call(asked.index);
  resolve(asked.index, false, "hook", "The call's arguments have changed.");
  call.approval = asked.id;
  call.asking_hooks = asked.hooks;
  json::object details{{"approval_id", asked.id},
                       {"args", arguments_of(asked.shown_args())},
                       {"reason", to_utf8(asked.reason)}};
  if (!asked.diff.empty()) details["diff"] = asked.diff;
  emit_for_call(asked.index, "approval_requested", std::move(details));
}

void EventFold::on(const record::Answered& answered) {
  resolve(answered.index, answered.allowed, answered.by, answered.reason);
  if (!answered.allowed) add_hooks(answered.index, calls_.at(answered.index).asking_hooks);
}

void EventFold::on(const record::Intent& intent) {
  advance(intent.index, intent.trace, true);
}

void EventFold::on(const record::Result& result) {
  Call& call = advance(result.index, result.trace, false);
  json::array hooks;
  for (const HookTrace& hook : std::exchange(call.hooks, {})) hooks.emplace_back(to_json(hook));
  emit_for_call(result.index, "tool_finished",
                {{"args", arguments_of(std::exchange(call.args, {}))},
                 {"outcome", to_string(result.outcome)},
                 {"result", result.message->text},
                 {"decided_by", call.decided_by},
                 {"duration_ms", result.duration / 1ms},
                 {"hooks", std::move(hooks)}});
}

void EventFold::on(const record::Hooked& hooked) {
  if (stage_ == Stage::starting) return early_hooks_.push_back(hooked.hook);
  if (is_news(hooked.hook)) emit(type_of(hooked.hook), details_of(hooked.hook));
}

void EventFold::on(const record::Compacted& compacted) {
  emit("compacted",
       details_of({.type = EventType::compacted, .step = step_, .compaction = &compacted.outcome}));
}

void EventFold::on(const record::RunFinished& finished) {
  if (finished.status == RunStatus::waiting) return;
  stage_ = Stage::between_runs;
  messages_.clear();
  const RunResult result{session_,       finished.status, finished.steps > 0 ? reply_->text : "",
                         finished.steps, finished.usage,  finished.error};
  emit("run_finished", to_json(result));
}

void EventFold::on(const record::Undone& undone) {
  emit("undone", {{"text", to_utf8(undone.summary)}});
}

EventFold::Call& EventFold::announce_call(std::size_t index) {
  Call& call = calls_.at(index);
  if (!std::exchange(call.announced, true))
    emit_for_call(index, "tool_started", {{"args", arguments_of(call.args)}});
  return call;
}

EventFold::Call& EventFold::advance(std::size_t index, const CallTrace& trace, bool runs) {
  Call& call = announce_call(index);
  if (!trace.args.empty()) call.args = trace.shown_args();
  if (!trace.decided_by.empty()) call.decided_by = trace.decided_by;
  resolve(index, runs, call.decided_by, "");
  add_hooks(index, trace.hooks);
  return call;
}

void EventFold::add_hooks(std::size_t index, const PackedHooks& hooks) {
  for (const HookTrace& hook : hooks.unpacked()) {
    calls_.at(index).hooks.push_back(hook);
    if (is_news(hook)) emit_for_call(index, type_of(hook), details_of(hook));
  }
}

void EventFold::resolve(std::size_t index, bool allowed, std::string_view by,
                        std::string_view reason) {
  const std::string id = std::exchange(calls_.at(index).approval, {});
  if (id.empty()) return;
  emit_for_call(index, "approval_resolved",
                {{"approval_id", id},
                 {"decision", allowed ? "allow" : "deny"},
                 {"decided_by", by},
                 {"reason", reason}});
}

void EventFold::emit_for_call(std::size_t index, std::string_view type, json::object details) {
  details["step"] = step_;
  details["call_id"] = reply_->calls[index].id;
  details["tool"] = reply_->calls[index].name;
  emit(type, details);
}

void EventFold::emit(std::string_view type, const json::object& details) {
  if (++last_id_ <= after_) return;
  json::object event{
      {"type", type}, {"session_id", session_}, {"id", last_id_}, {"time", iso_timestamp(time_)}};
  event.insert(details.begin(), details.end());
  events_->push_back({last_id_, std::string{type}, json::serialize(event)});
}

}  // namespace tenter
