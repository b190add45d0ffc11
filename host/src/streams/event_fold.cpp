#include "streams/event_fold.hpp"

#include <algorithm>

#include <boost/json/serialize.hpp>

#include <tenter/io/text.hpp>
#include <tenter/shell/word.hpp>

#include "core/calls.hpp"
#include "records/approval_kind.hpp"

namespace tenter {
namespace {

std::string_view users_words(const record::Prompt& prompt) {
  const auto part = std::ranges::find(prompt.parts, record::Part::from_user, &record::Part::source);
  if (part == prompt.parts.end()) return {};
  return std::string_view{prompt.message->text}.substr(part->start, part->size);
}

Event event_for(EventType type, const record::Prompt& prompt,
                std::span<const std::int64_t> messages) {
  return {.type = type,
          .text = users_words(prompt),
          .message_ids = messages,
          .images = prompt.message->images};
}

Approval approval_of(bool allowed, const std::string& by, const std::string& reason = {}) {
  return allowed ? Approval::allow(by, reason) : Approval::deny(reason, by);
}

/// An install changes thousands of files. The audit has them all.
void add_paths(json::object& out, const std::string& key, std::span<const std::string> paths,
               std::size_t total) {
  constexpr std::size_t max_listed = 100;
  if (paths.empty()) return;
  json::array listed;
  for (const std::string& path : paths.first(std::min(paths.size(), max_listed)))
    listed.emplace_back(to_utf8(path));
  if (total > listed.size()) out[key + "_total"] = total;
  out[key] = std::move(listed);
}

}  // namespace

StreamedEvent streamed(const Event& event, const json::object& more) {
  json::object fields = to_json(event);
  for (const auto& [key, value] : more) fields[key] = value;
  return {event.id, std::string{to_string(event.type)}, json::serialize(fields)};
}

Invocation past_call(const std::string& tool, json::object args, const std::string& id, int step) {
  return invalid_call(tool, std::move(args), {nullptr, id, step}, "It is over.");
}

void EventFold::add(const Record& record, std::vector<StreamedEvent>& events) {
  if (record.as<record::StoredImage>()) return;  // It comes between a run's start and its prompt.
  events_ = &events;
  time_ = record.time;
  at_ = &root_;
  if (stage_ == Stage::starting && !record.can_come_late()) {
    const auto* prompt = record.as<record::Prompt>();
    announce_run(prompt);
    if (prompt) return;
  }
  std::visit([this](const auto& body) { on(body); }, record.body);
}

/// As in a run, a child has only the events of its calls and hooks, and its replies.
void EventFold::on(const record::Nested& nested) {
  const Record& record = *nested.record;
  const auto child = children_.find(nested.child);
  if (child == children_.end() || record.as<record::RunStarted>() || record.as<record::Prompt>() ||
      record.as<record::Compacted>() || record.as<record::RunFinished>())
    return;
  // Any other late event would change the ids in sessions that are already stored.
  const auto* hooked = record.as<record::Hooked>();
  if (child->second.has_ended && !(hooked && hooked->hook.shadow)) return;
  at_ = &child->second;
  std::visit([this](const auto& body) { on(body); }, record.body);
}

void EventFold::on(const record::Took& took) {
  if (took.discarded_by.empty()) return messages_.push_back(took.message);
  const HookReport hook{took.discarded_by, Timing::user_prompt_submit};
  emit({.type = EventType::message_discarded,
        .text = took.reason,
        .hook = &hook,
        .message_ids = {&took.message, 1}});
}

void EventFold::on(const record::RunStarted& /*started*/) {
  if (stage_ == Stage::between_runs) stage_ = Stage::starting;
}

void EventFold::announce_run(const record::Prompt* prompt) {
  stage_ = Stage::running;
  message_ = messages_.empty() ? 0 : messages_.back();
  emit(prompt ? event_for(EventType::run_started, *prompt, messages_)
              : Event{.type = EventType::run_started, .message_ids = messages_});
  messages_.clear();
  for (const record::Hooked& hooked : std::exchange(early_hooks_, {})) emit_for_hook(hooked);
}

void EventFold::on(const record::Prompt& prompt) {
  const Event event = event_for(EventType::steered, prompt, messages_);
  if (!event.text.empty() || !event.images.empty()) emit(event);
  messages_.clear();
}

void EventFold::on(const record::Replied& reply) {
  at_->reply = reply.message;
  at_->calls.assign(at_->reply->calls.size(), {});
  for (std::size_t index = 0; index < at_->calls.size(); ++index)
    at_->calls[index].args = reply.shown_args(index);
  emit({.type = at_->child == 0 ? EventType::message : EventType::subagent_message,
        .step = ++at_->step,
        .message = at_->reply.get(),
        .usage = reply.usage ? &*reply.usage : nullptr});
}

void EventFold::on(const record::Asked& asked) {
  Call& call = announce_call(asked.index);
  resolve(asked.index, Approval::deny("The call's arguments have changed.", "hook"));
  add_hooks(asked.index, asked.hooks);
  call.approval = asked.id;
  emit_for_call(asked.index, asked.shown_args(),
                {.type = EventType::approval_requested,
                 .text = asked.reason,
                 .diff = asked.diff,
                 .approval_id = asked.id},
                {{"kind", approval_kind(asked, at_->reply->calls[asked.index].name)}});
}

void EventFold::on(const record::Answered& answered) {
  resolve(answered.index, approval_of(answered.allowed, answered.by, answered.reason));
}

void EventFold::on(const record::Intent& intent) {
  Call& call = advance(intent.index, intent.trace, true);
  if (intent.child) {
    call.child = *intent.child;
    children_[call.child] = {call.child, intent.agent,
                             child_call_id(at_->child, at_->reply->calls[intent.index].id),
                             root_.step};
  }
  if (intent.wait_id.empty()) return;
  const std::string& args = intent.trace.args;
  emit_for_call(intent.index, args.empty() ? at_->reply->calls[intent.index].arguments : args,
                {.type = EventType::tool_result_requested});
}

void EventFold::on(const record::Result& result) {
  Call& call = advance(result.index, result.trace, false);
  const CallResult ending{.outcome = result.outcome,
                          .text = result.message->text,
                          .decided_by = call.decided_by,
                          .duration = result.duration,
                          .decider = call.decider,
                          .details = {.exit_code = result.exit_code},
                          .images = result.message->images};
  emit_for_call(result.index, call.args,
                {.type = EventType::tool_finished, .call_result = &ending, .hooks = call.hooks},
                std::move(call.effects));
  end_child(call.child);
  call = {.announced = true, .has_finished = true};
}

/// What a background command does once its call has finished is only in the audit.
void EventFold::on(const record::Changed& changed) {
  if (changed.step || changed.index >= at_->calls.size()) return;
  json::object& effects = at_->calls[changed.index].effects;
  add_paths(effects, "changed", changed.paths, changed.total.value_or(changed.paths.size()));
  add_paths(effects, "rejected", changed.rejected, changed.rejected.size());
}

void EventFold::on(const record::Connected& connected) {
  if (connected.step != at_->step) return;
  for (std::size_t index = 0; index < at_->calls.size(); ++index) {
    Call& call = at_->calls[index];
    if (call.has_finished ||
        child_call_id(at_->child, at_->reply->calls[index].id) != connected.call_id)
      continue;
    call.effects.emplace("connections", json::array{})
        .first->value()
        .get_array()
        .emplace_back(to_json(connected.connection));
    // They get no events of their own, which would change the ids of those that follow.
    std::ranges::move(connected.hooks.unpacked(), std::back_inserter(call.hooks));
    return;
  }
}

void EventFold::on(const record::Hooked& hooked) {
  if (stage_ == Stage::starting && at_ == &root_) return early_hooks_.push_back(hooked);
  emit_for_hook(hooked);
}

void EventFold::on(const record::Compacted& compacted) {
  emit({.type = EventType::compacted, .step = at_->step, .compaction = &compacted.outcome});
}

void EventFold::on(const record::RunFinished& finished) {
  if (finished.status == RunStatus::waiting) return;
  stage_ = Stage::between_runs;
  messages_.clear();
  const RunResult result{
      session_,        finished.status, finished.steps > 0 ? at_->reply->text : "",
      finished.steps,  finished.usage,  finished.error,
      finished.reason, finished.output, message_};
  emit({.type = EventType::run_finished, .result = &result});
}

void EventFold::on(const record::Undone& undone) {
  undone_.add(undone, root_.step);
  json::array left_alone;
  for (const auto& [path, reason] : undone.left_alone)
    left_alone.push_back({{"path", to_utf8(path)}, {"reason", to_utf8(reason)}});
  const std::vector<int> steps = undone_.now();
  const std::vector<int>& gaps = undone.not_undoable;
  json::object more{{"undone_steps", json::array(steps.begin(), steps.end())},
                    {"left_alone", std::move(left_alone)},
                    {"not_undoable", json::array(gaps.begin(), gaps.end())}};
  if (undone.to_step) more["to_step"] = *undone.to_step;
  if (undone.is_redo) more["redo"] = true;
  if (undone.left_alone_total) more["left_alone_total"] = *undone.left_alone_total;
  emit({.type = EventType::undone, .text = undone.summary}, std::move(more));
}

void EventFold::on(const record::Forked& forked) {
  emit({.type = EventType::forked, .step = forked.step, .text = forked.session});
}

EventFold::Call& EventFold::announce_call(std::size_t index) {
  Call& call = at_->calls.at(index);
  if (!std::exchange(call.announced, true))
    emit_for_call(index, call.args, {.type = EventType::tool_started});
  return call;
}

EventFold::Call& EventFold::advance(std::size_t index, const CallTrace& trace, bool runs) {
  Call& call = announce_call(index);
  if (!trace.args.empty()) call.args = trace.shown_args();
  if (!trace.decided_by.empty()) {
    call.decided_by = trace.decided_by;
    call.decider = trace.decider;
  }
  resolve(index, approval_of(runs, call.decided_by));
  add_hooks(index, trace.hooks);
  return call;
}

void EventFold::add_hooks(std::size_t index, const PackedHooks& hooks) {
  const ToolCall& request = at_->reply->calls[index];
  for (const HookTrace& hook : hooks.unpacked()) {
    at_->calls.at(index).hooks.push_back(hook);
    emit_for_hook({hook, at_->step, child_call_id(at_->child, request.id), request.name});
  }
}

/// Keeps what names the child, for the verdicts that its shadow hooks have yet to give.
void EventFold::end_child(int number) {
  const auto found = children_.find(number);
  if (found == children_.end()) return;
  Progress& child = found->second;
  child = {number, std::move(child.agent), std::move(child.parent_call_id), child.root_step, true};
}

void EventFold::resolve(std::size_t index, const Approval& approval) {
  const std::string id = std::exchange(at_->calls.at(index).approval, {});
  if (id.empty()) return;
  emit_for_call(index, "{}",
                {.type = EventType::approval_resolved, .approval = &approval, .approval_id = id});
}

void EventFold::emit_for_hook(const record::Hooked& hooked) {
  const HookTrace& hook = hooked.hook;
  if (hook.shadow) return emit_for_shadow(hooked);
  if (hook.error.empty() && hook.notice.empty()) return;
  const HookReport report{hook.name,     hook.timing, hook.verdict,
                          hook.duration, hook.error,  hook.notice};
  const Invocation call = past_call(hooked.tool, {}, hooked.call_id, hooked.step);
  emit({.type = hook.error.empty() ? EventType::hook_message : EventType::hook_failed,
        .step = hooked.step,
        .call = hooked.step > 0 ? &call : nullptr,
        .hook = &report});
}

void EventFold::emit_for_shadow(const record::Hooked& hooked) {
  const HookTrace& hook = hooked.hook;
  if (!shell::one_of(hook.verdict, "skip|substitute|block|halt|reject|ask|failed")) return;
  const HookReport report{hook.name, hook.timing, hook.verdict};
  const Invocation call = past_call(hooked.tool, {}, hooked.call_id, hooked.step);
  emit({.type = EventType::shadow_verdict,
        .step = hooked.step,
        .text = hook.error.empty() ? hook.reason : hook.error,
        .call = hooked.call_id.empty() ? nullptr : &call,
        .hook = &report});
}

void EventFold::emit_for_call(std::size_t index, std::string_view args, Event event,
                              json::object more) {
  if (last_id_ < after_) return emit(event);
  const ToolCall& request = at_->reply->calls[index];
  const Invocation call =
      past_call(request.name, arguments_of(args), child_call_id(at_->child, request.id), at_->step);
  event.step = at_->step;
  event.call = &call;
  emit(event, std::move(more));
}

void EventFold::emit(Event event, json::object more) {
  if (++last_id_ <= after_) return;
  event.session_id = session_;
  event.id = last_id_;
  event.time = time_;
  const std::string child_id = at_->child == 0 ? "" : child_session_id(session_, at_->child);
  if (at_->child != 0) {
    event.step = at_->root_step;
    more["parent_call_id"] = at_->parent_call_id;
  }
  event.agent = at_->agent;
  event.agent_session_id = child_id;
  events_->push_back(streamed(event, more));
}

}  // namespace tenter
