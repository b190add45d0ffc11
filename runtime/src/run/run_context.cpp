#include "run/run_context.hpp"

#include <tenter/io/cancellation.hpp>
#include <tenter/io/text.hpp>

#include "async/blocking.hpp"
#include "core/calls.hpp"
#include "core/context_data.hpp"
#include "core/redacted_call.hpp"
#include "core/session_label.hpp"
#include "core/standard_names.hpp"
#include "core/tool_definition.hpp"
#include "instructions/skill_access.hpp"
#include "log/log.hpp"
#include "run/private_causes.hpp"

namespace tenter {
namespace {

const PermissionGuard& unrestricted() {
  static const PermissionGuard guard{PermissionMode::bypass};
  return guard;
}

ToolSet without_questions(const ToolSet& tools) {
  std::vector<Tool> others;
  std::ranges::copy_if(tools.all(), std::back_inserter(others), [](const Tool& tool) {
    return !detail::ToolDefinition::of(tool).asks_user;
  });
  return detail::ToolDefinition::set_of(std::move(others));
}

}  // namespace

RunContext::RunContext(Session& run_session, ToolSet run_tools, const RunOptions& run_options,
                       const RunContext* parents)
    : session{run_session},
      state{session.state()},
      options{run_options},
      parent{parents},
      depth{parent ? parent->depth + 1 : 0},
      tools{with_skill_access(std::move(run_tools), session, options)},
      hooks{options.hook_manager ? *options.hook_manager : HookManager{}},
      guard{options.permission_guard ? *options.permission_guard : unrestricted()},
      emitter{options.emitter},
      snapshots{options.snapshots},
      limits{options.limits},
      price{options.price},
      hook_observer{options.hook_observer},
      folder_rules{options.project_rules} {
  session.resources()->permission_mode = to_string(guard.mode());
  session.resources()->on_slow_hook = [this](const HookReport& report) {
    return report_slow_hook(report);
  };
  session.resources()->run_listener = std::bind_front(&RunContext::hear, this);
  if ((!has_anybody_to_ask() || guard.mode() == PermissionMode::dont_ask) &&
      tools.find(question_tool))
    tools = without_questions(tools);
  if (!options.mcp_servers.empty())
    server_tools = std::make_unique<ServerTools>(tools, options.mcp_servers, guard);
}

RunContext::~RunContext() {
  session.resources()->on_slow_hook = nullptr;
  session.resources()->run_listener = nullptr;
  session.resources()->has_overlay = false;
}

void RunContext::emit_to_listeners(Event& event) const {
  event.session_id = session.root().id();
  std::optional<Invocation> shown;
  if (event.call) {
    event.step = event.call->step();
    if (hooks.redacts()) event.call = &shown.emplace(redacted(*event.call));
  }
  if (session.is_child()) {
    if (event.type == EventType::message) event.type = EventType::subagent_message;
    // A listener would take the others for the root's answer, or for its run.
    if (!event.call && !event.hook && !event.message) return;
    event.step = session.root().step();
    event.agent = session.resources()->lineage->agent;
    event.agent_session_id = session.id();
  }
  emitter->emit(event);
}

Task<> RunContext::redact(const Invocation& call) const {
  return tenter::redact(call, [this](std::string_view text) { return hooks.redacted(text); });
}

Task<std::vector<std::string>> RunContext::redact(const Message& reply) const {
  std::vector<std::string> shown;
  const auto search = [&] {
    const Redactor redactor = [this](std::string_view text) { return hooks.redacted(text); };
    for (std::size_t index = 0; index < reply.calls.size(); ++index) {
      const auto args = redacted_arguments(arguments_of(reply.calls[index].arguments), redactor);
      if (!args) continue;
      shown.resize(reply.calls.size());
      shown[index] = json::serialize(*args);
    }
  };
  std::size_t bytes = 0;
  for (const ToolCall& call : reply.calls) bytes += call.arguments.size();
  if (bytes <= max_bytes_redacted_on_loop) {
    search();
  } else {
    co_await blocking(search);
  }
  co_return shown;
}

Task<> RunContext::report_slow_hook(const HookReport& report) const {
  if (!session.resources()->slow_hooks.emplace(report.name).second) co_return;
  if (!emitter || session.control) {
    log_warning("hook {}{}: {}", printable_line(report.name),
                in_hosted_session(session.resources().get()), report.notice);
  }
  emit({.type = EventType::hook_message, .step = session.step(), .hook = &report});
  // A host's events come from the journal, and this one is of use only while the call waits.
  session.add(record::Hooked{session.resources()->trace_of(report)});
  co_await session.commit();
}

Task<bool> RunContext::refresh_tools() {
  if (!server_tools) co_return false;
  std::optional<ToolSet> changed = co_await server_tools->refresh();
  if (changed) tools = std::move(*changed);
  co_return changed.has_value();
}

void RunContext::announce() {
  if (!std::exchange(announced, true)) emit({.type = EventType::run_started});
}

void RunContext::hear(const HookReport& report, const Invocation* call) {
  if (hook_observer) hook_observer(report);
  if (report.shadow || (report.error.empty() && report.notice.empty())) return;
  announce();
  emit({.type = report.error.empty() ? EventType::hook_message : EventType::hook_failed,
        .step = session.step(),
        .call = call,
        .hook = &report});
}

HookTrace RunContext::observe(const HookReport& report, const Invocation& call) const {
  session.resources()->publish(report, &call);
  return session.resources()->trace_of(report);
}

Task<SessionDecision> RunContext::fire(Timing timing, std::string subject, std::string text,
                                       Images images) const {
  SessionResources& resources = *session.resources();
  SessionDecision decision = co_await hooks.execute(
      detail::SessionContextData::context_of(
          {timing, std::move(subject), std::move(text), state.run.budget.continuations > 0,
           session.step(), session.resources(), std::nullopt, std::string{}, std::move(images)}),
      [&](const HookReport& report) { resources.report_hook(report); });
  if (timing != Timing::pre_compact && (is_stop(timing) || decision.blocked_by.empty()))
    resources.tell_model(decision.context);
  co_return decision;
}

Task<std::optional<Ending>> RunContext::check_prompt() const {
  const auto caller = co_await asio::this_coro::cancellation_state;
  if (session.is_prompt_checked) co_return std::nullopt;
  const SessionDecision decision = co_await fire(
      Timing::user_prompt_submit, {}, session.queued_prompt().value(), session.queued_images());
  if (is_cancelled(caller)) co_return Ending{EndReason::cancelled};
  session.is_prompt_checked = true;
  if (decision.blocked_by.empty()) co_return std::nullopt;
  session.discard_prompt();
  co_return blocked(EndReason::prompt_blocked, "discarded the prompt", decision);
}

Ending RunContext::halted() const {
  const auto& [hook, reason] = session.halt().value();
  return {EndReason::hook, fmt::format("the hook \"{}\" ended the run{}{}", hook,
                                       reason.empty() ? "" : ": ", reason)};
}

Ending blocked(EndReason reason, std::string_view what, const SessionDecision& decision) {
  return {reason, to_utf8(fmt::format("the hook \"{}\" {}: {}", decision.blocked_by, what,
                                      decision.reason))};
}

void RunContext::queue_notification(const Invocation& call, std::string approval_id) {
  if (!hooks.has_hooks(Timing::notification)) return;
  notifications_.push_back(detail::SessionContextData::context_of(
      {Timing::notification, "permission_prompt",
       fmt::format("Tenter needs your permission to use {}", call.tool()), false, session.step(),
       session.resources(), redacted(call), std::move(approval_id)}));
}

Task<> RunContext::send_notifications() {
  const auto executor = co_await asio::this_coro::executor;
  const std::shared_ptr<SessionResources>& resources = session.resources();
  for (SessionContext& context : std::exchange(notifications_, {})) {
    hooks.start(
        executor, std::move(context),
        [resources](const HookReport& report) { resources->report_hook(report); },
        [resources](const SessionDecision& decision) { resources->tell_model(decision.context); });
  }
}

void RunContext::begin_request(std::size_t bytes) {
  request_bytes = bytes;
  streamed_bytes = 0;
}

void RunContext::count_cost(Reply& reply) const {
  if (!price) return;
  if (reply.usage) {
    reply.usage->cost = price->cost_of(*reply.usage);
    return;
  }
  std::size_t reply_bytes = reply.message.text.size();
  for (const ToolCall& call : reply.message.calls) reply_bytes += call.arguments.size();
  const Usage estimate{tokens_in(request_bytes), tokens_in(reply_bytes)};
  session.add(record::Spent{{.cost = price->cost_of(estimate)}});
}

void RunContext::count_failed_attempt(const ModelError& error) {
  if (error.partial && error.partial->usage) {
    Usage usage = *error.partial->usage;
    if (price) usage.cost = price->cost_of(usage);
    session.add(record::Spent{usage});
  } else if (streamed_bytes > 0) {
    count_abandoned_request();
  }
  streamed_bytes = 0;
}

void RunContext::count_abandoned_request() {
  const Usage estimate{tokens_in(request_bytes), tokens_in(streamed_bytes)};
  record::Spent spent{.estimated_tokens = estimate.input_tokens + estimate.output_tokens};
  if (price) spent.usage.cost = price->cost_of(estimate);
  session.add(spent);
}

void RunContext::report_retry(int attempt, Duration delay, const ModelError& error) {
  count_failed_attempt(error);
  emit({.type = EventType::retry,
        .step = session.step() + 1,
        .text = shown_cause(session, error),
        .attempt = attempt,
        .delay = delay});
}

}  // namespace tenter
