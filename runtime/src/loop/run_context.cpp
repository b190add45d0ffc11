#include "loop/run_context.hpp"

#include <tenter/io/text.hpp>

#include "core/context_data.hpp"
#include "instructions/skill_access.hpp"

namespace tenter {
namespace {

const PermissionGuard& unrestricted() {
  static const PermissionGuard guard{PermissionMode::bypass};
  return guard;
}

}  // namespace

RunContext::RunContext(Session& run_session, ToolSet run_tools, const RunOptions& options)
    : session{run_session},
      tools{with_skill_access(std::move(run_tools), session, options)},
      hooks{options.hook_manager ? *options.hook_manager : HookManager{}},
      guard{options.permission_guard ? *options.permission_guard : unrestricted()},
      emitter{options.emitter},
      snapshots{options.snapshots},
      limits{options.limits},
      hook_observer{options.hook_observer},
      folder_rules{options.project_rules} {
  session.link()->permission_mode = to_string(guard.mode());
  if (!options.mcp_servers.empty())
    server_tools = std::make_unique<ServerTools>(tools, options.mcp_servers, guard);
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

HookTrace RunContext::observe(const HookReport& report, const Invocation* call) {
  if (hook_observer) hook_observer(report);
  if (!report.error.empty() || !report.notice.empty()) {
    announce();
    emit({.type = report.error.empty() ? EventType::hook_message : EventType::hook_failed,
          .step = session.step(),
          .call = call,
          .hook = &report});
  }
  if (report.halt && !halt) halt = {std::string{report.name}, to_utf8(std::string{*report.halt})};
  return {std::string{report.name},    report.timing,
          std::string{report.verdict}, report.duration,
          preview(report.error, 1000), preview(report.notice, 1000)};
}

Task<SessionDecision> RunContext::fire(Timing timing, std::string subject, std::string text) {
  const auto keep_unless_silent = [this](const HookReport& report) {
    HookTrace trace = observe(report, nullptr);
    if (trace.verdict != "proceed" || !trace.notice.empty())
      session.add(record::Hooked{std::move(trace)});
  };
  SessionDecision decision = co_await hooks.execute(
      detail::SessionContextData::context_of({timing, std::move(subject), std::move(text),
                                              session.budget.continuations > 0, session.step(),
                                              session.link()}),
      keep_unless_silent);
  if (timing != Timing::pre_compact && (timing == Timing::stop || decision.blocked_by.empty()))
    session.link()->tell_model(decision.context);
  co_return decision;
}

void RunContext::count_failed_attempt(const ModelError& error) const {
  if (error.partial && error.partial->usage) session.budget.count_usage(*error.partial->usage);
}

void RunContext::report_retry(int attempt, Duration delay, const ModelError& error) const {
  count_failed_attempt(error);
  emit({.type = EventType::retry,
        .step = session.step() + 1,
        .text = error.what(),
        .attempt = attempt,
        .delay = delay});
}

}  // namespace tenter
