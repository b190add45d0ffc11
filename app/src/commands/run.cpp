#include "commands/run.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <tenter/tenter.hpp>

#include "commands/exit_code.hpp"
#include "commands/stored_sessions.hpp"
#include "settings/json_file.hpp"
#include "setup/policy.hpp"
#include "terminal/approval_prompt.hpp"
#include "terminal/progress.hpp"
#include "terminal/screen.hpp"

namespace tenter::app {
namespace {

constexpr std::size_t max_prompt_bytes = std::size_t{16} << 20U;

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

EventEmitter::Listener warn_past(std::int64_t context_tokens) {
  return [context_tokens, warned = false](const Event& event) mutable {
    if (!event.usage || event.usage->input_tokens <= context_tokens || std::exchange(warned, true))
      return;
    spdlog::warn(
        "the conversation has grown to {} tokens, past --context-tokens {}; the server may refuse "
        "it",
        event.usage->input_tokens, context_tokens);
  };
}

EventEmitter::Listener explain_first_denial() {
  return [warned = false](const Event& event) mutable {
    const CallResult* call = event.call_result;
    if (!call || call->outcome != Outcome::denied || !call->decided_by.starts_with("mode:")) return;
    if (std::exchange(warned, true)) return;
    spdlog::warn("there is no terminal to ask on; to allow such calls, see --permission-mode");
  };
}

void show_hook_message(const Event& event) {
  if (event.type != EventType::hook_message) return;
  Screen& err = Screen::err();
  err.write(fmt::format("{} {}\n", err.paint(Colour::yellow, excerpt(event.hook->name, 60) + ':'),
                        printable(event.hook->notice)));
}

int conclude(const RunResult& result) {
  if (!result.error.empty()) report_error(result.error);
  if (result.status == RunStatus::cancelled) return exit_cancelled;
  if (Screen::out().broken())
    throw std::runtime_error{"cannot write to stdout; check what reads it"};
  if (result.status == RunStatus::limit) return exit_limit;
  return result.status == RunStatus::completed ? exit_success : exit_failure;
}

Policy load_policy(const RunRequest& request, const Workspace& workspace) {
  Settings settings = load_settings(request.settings, workspace);
  log_warnings(settings);
  return {std::move(settings),
          workspace,
          {.transcripts = transcripts_in(state_folder(request.settings.state_dir)),
           .extra_hooks = request.extra_hooks,
           .approver = terminal_approver()}};
}

/// All that flags and settings decide. Making one finds their mistakes before anything runs.
class Agent {
 public:
  Agent(const RunRequest& request, Workspace workspace)
      : request_{request},
        workspace_{std::move(workspace)},
        policy_{load_policy(request, workspace_)},
        model_{make_model(request.model, policy_.settings())} {}

  [[nodiscard]] const Workspace& workspace() const { return workspace_; }

  int run(StoredSessions& stored, AgentState& state) {
    const Settings& settings = policy_.settings();
    EventEmitter messages;
    messages.subscribe(show_hook_message);
    EventEmitter events = messages;
    events.subscribe(printer_for(request_.output));
    events.subscribe(warn_past(request_.context_tokens));
    if (!policy_.guard().approver() && settings.permission_mode <= PermissionMode::accept_edits)
      events.subscribe(explain_first_denial());
    events.subscribe([&](const Event& /*event*/) {
      if (Screen::out().broken()) stored.loop.cancel();
    });

    SnapshotOptions kept_out;
    if (!settings.audit_log.empty()) kept_out.exclude.push_back(settings.audit_log);
    const Snapshots snapshots{stored.folder, kept_out};

    RunOptions options = policy_.run_options();
    options.emitter = &events;
    options.snapshots = settings.snapshots ? &snapshots : nullptr;
    options.system_prompt = system_prompt(workspace_);
    options.limits = request_.limits;
    const RunResult result = stored.loop.run(run_agent(state, *model_, policy_.tools(), options));

    options.emitter = &messages;  // `run_finished` stays the last event on stdout.
    stored.loop.run(end_session(state, options));
    stored.loop.run(policy_.close());
    return conclude(result);
  }

 private:
  const RunRequest& request_;
  Workspace workspace_;
  Policy policy_;
  std::unique_ptr<Model> model_;
};

int start(const RunRequest& request) {
  Agent agent{request, Workspace{workspace_named(request.settings.workspace)}};
  std::string prompt = read_prompt(request.prompt);
  StoredSessions stored{request.settings.state_dir, StoredSessions::Use::store};
  AgentState state{std::move(prompt), {.journal = stored.journal, .workspace = agent.workspace()}};
  return agent.run(stored, state);
}

/// It needs no model, settings or workspace.
int show_last_result(const RunRequest& request, StoredSessions& stored, AgentState& state) {
  ScriptedModel never_asked;
  EventEmitter events;
  events.subscribe(printer_for(request.output));
  return conclude(stored.loop.run(run_agent(state, never_asked, {}, {.emitter = &events})));
}

int resume(const RunRequest& request) {
  const std::string prompt = request.prompt.empty() ? "" : read_prompt(request.prompt);
  StoredSessions stored{request.settings.state_dir};
  const SessionSummary session = stored.find({.id = request.resume});
  if (!request.settings.workspace.empty() &&
      workspace_named(request.settings.workspace) != session.workspace) {
    throw UsageError{
        fmt::format("the session {} belongs to the workspace {}. Leave out --workspace.",
                    session.session_id, session.workspace)};
  }
  AgentState state = stored.loop.run(AgentState::resume(stored.journal, session.session_id));
  if (prompt.empty() && state.is_answered()) return show_last_result(request, stored, state);

  Agent agent{request, Workspace{state.workspace()}};
  if (!prompt.empty()) state.add_prompt(prompt);
  return agent.run(stored, state);
}

}  // namespace

int run_command(const RunRequest& request) {
  try {
    return request.resume.empty() ? start(request) : resume(request);
  } catch (const JournalError& error) {
    // A script that asked for JSON gets its object even so.
    const RunResult failure{.session_id = request.resume, .error = to_utf8(error.what())};
    if (request.output != "text") {
      printer_for(request.output)(
          {.type = EventType::run_finished, .session_id = failure.session_id, .result = &failure});
    }
    throw;
  }
}

}  // namespace tenter::app
