#include "commands/run.hpp"

#include <csignal>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <tenter/tenter.hpp>

#include "commands/exit_code.hpp"
#include "settings/json_file.hpp"
#include "setup/hook_setup.hpp"
#include "terminal/approval_prompt.hpp"
#include "terminal/progress.hpp"
#include "terminal/screen.hpp"

namespace tenter::app {
namespace {

constexpr std::size_t max_prompt_bytes = std::size_t{16} << 20U;
constexpr Duration straggler_patience = std::chrono::seconds{2};

std::string read_prompt(std::string prompt) {
  if (prompt == "-") prompt = read_text(stdin, "the prompt", max_prompt_bytes);
  if (prompt.find_first_not_of(" \t\r\n") == std::string::npos) {
    throw UsageError{
        R"(there is no prompt. Give the task, as in: tenter run "Fix the failing test")"};
  }
  return prompt;
}

std::string system_prompt(const Workspace& workspace) {
  return fmt::format(
      "You are a software engineer working in {}. Read before you edit, make the smallest change "
      "that does the job, and check it by running it. If a call is refused, follow the advice "
      "given and do not work around the refusal. End with a short account of what you did.",
      workspace.root().string());
}

int exit_code_for(RunStatus status) {
  switch (status) {
    case RunStatus::completed:
      return exit_success;
    case RunStatus::limit:
      return exit_limit;
    case RunStatus::cancelled:
      return exit_cancelled;
    default:
      return exit_failure;
  }
}

EventEmitter::Listener printer_for(std::string_view output) {
  if (output == "text")
    return [progress = Progress{}](const Event& event) mutable { progress.show(event); };
  return [every_event = output == "stream-json"](const Event& event) {
    if (every_event) {
      Screen::out().write_json(to_json(event));
    } else if (event.type == EventType::run_finished) {
      Screen::out().write_json(to_json(*event.result));
    }
  };
}

/// Runs `work` on a loop of its own. Ctrl-C, SIGTERM, a hang-up and a closed stdout cancel it.
RunResult run_until_done(Task<RunResult> work, EventEmitter& events, const HookManager& hooks) {
  asio::cancellation_signal cancellation;
  asio::io_context loop{1};
  const auto cancel = [&] { cancellation.emit(asio::cancellation_type::terminal); };

  asio::signal_set signals{loop, SIGINT, SIGTERM};
  struct sigaction hang_up{};
  ::sigaction(SIGHUP, nullptr, &hang_up);
  if (hang_up.sa_handler != SIG_IGN) signals.add(SIGHUP);  // Under nohup it stays ignored.
  signals.async_wait([&](boost::system::error_code aborted, int /*signal*/) {
    if (aborted) return;
    cancel();
    signals.async_wait([](boost::system::error_code ended, int /*signal*/) {
      if (!ended) std::_Exit(exit_cancelled);
    });
  });
  const auto watcher = events.subscribe([&](const Event& /*event*/) {
    if (Screen::out().broken()) asio::post(loop, cancel);
  });

  RunResult result;
  asio::co_spawn(loop, std::move(work),
                 asio::bind_cancellation_slot(
                     cancellation.slot(), [&](const std::exception_ptr& error, RunResult ending) {
                       if (error) std::rethrow_exception(error);
                       result = std::move(ending);
                       cancellation.slot().clear();
                       asio::co_spawn(loop, hooks.drain(straggler_patience),
                                      [&](const std::exception_ptr&, bool) { loop.stop(); });
                     }));
  loop.run();
  events.unsubscribe(watcher);
  return result;
}

}  // namespace

int run_command(RunRequest request) {
  const Workspace workspace{request.settings.workspace};
  const Settings settings = load_settings(request.settings, workspace);
  const auto model = make_model(request.model, settings);
  AgentState state{read_prompt(std::move(request.prompt))};
  const HookManager hooks = make_hooks(settings, request.extra_hooks);
  const PermissionGuard guard{settings.permission_mode, terminal_approver()};

  EventEmitter events;
  events.subscribe(printer_for(request.output));
  events.subscribe([limit = request.context_tokens, warned = false](const Event& event) mutable {
    if (!event.usage || event.usage->input_tokens <= limit || std::exchange(warned, true)) return;
    spdlog::warn(
        "the conversation has grown to {} tokens, past --context-tokens {}; the server may refuse "
        "it",
        event.usage->input_tokens, limit);
  });

  if (!guard.approver() && settings.permission_mode <= PermissionMode::accept_edits) {
    events.subscribe([warned = false](const Event& event) mutable {
      const CallResult* call = event.call_result;
      if (!call || call->outcome != Outcome::denied || !call->decided_by.starts_with("mode:"))
        return;
      if (std::exchange(warned, true)) return;
      spdlog::warn("there is no terminal to ask on; to allow such calls, see --permission-mode");
    });
  }

  const RunResult result = run_until_done(run_agent(state, *model, standard_tools(workspace),
                                                    {.permission_guard = &guard,
                                                     .emitter = &events,
                                                     .hook_manager = &hooks,
                                                     .system_prompt = system_prompt(workspace),
                                                     .limits = request.limits}),
                                          events, hooks);
  if (!result.error.empty()) report_error(result.error);
  if (Screen::out().broken() && result.status != RunStatus::cancelled)
    throw std::runtime_error{"cannot write to stdout; check what reads it"};
  return exit_code_for(result.status);
}

}  // namespace tenter::app
