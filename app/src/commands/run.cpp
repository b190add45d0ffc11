#include "commands/run.hpp"

#include <fmt/format.h>

#include <tenter/agent/agent.hpp>
#include <tenter/io/text.hpp>
#include <tenter/llm/scripted_model.hpp>

#include "assembly/session_choices.hpp"
#include "commands/piped_input.hpp"
#include "input/json_file.hpp"
#include "program/exit_code.hpp"
#include "settings/folders.hpp"
#include "terminal/approval_prompt.hpp"
#include "terminal/line_reader.hpp"
#include "terminal/progress.hpp"
#include "terminal/screen.hpp"

namespace tenter::app {
namespace {

bool is_blank(const std::string& text) {
  return text.find_first_not_of(" \t\r\n") == std::string::npos;
}

/// The argument, and after it what is piped in.
std::string read_prompt(const RunRequest& request) {
  std::string prompt = request.prompt;
  if (prompt == "-") {
    prompt = read_text(stdin, "the prompt", max_prompt_bytes);
  } else if (const std::string piped = read_piped_input(request.waits_for_stdin);
             !is_blank(piped)) {
    prompt = is_blank(prompt) ? piped
                              : fmt::format("{}\n\n<stdin>\n{}{}</stdin>", prompt, piped,
                                            piped.ends_with('\n') ? "" : "\n");
  }
  if (is_blank(prompt) && request.images.empty() &&
      !(request.prompt.empty() && request.session.takes_up_a_session())) {
    throw UsageError{
        R"(there is no prompt. Give the task, as in: tenter run "Fix the failing test")"};
  }
  return prompt;
}

Images read_images(const RunRequest& request) {
  if (request.images.size() > max_images_per_message)
    throw UsageError{"a prompt has at most 20 images; give the others with --continue"};
  Images images;
  for (const std::string& file : request.images) images.push_back(Image::from_file(file));
  return images;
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

int run_once(const RunRequest& request, CommandLoop& loop, Agent& agent, AgentState& state) {
  EventEmitter& events = agent.events();
  events.subscribe(show_hook_message);
  const auto printer = events.subscribe(printer_for(request.output));
  const auto watcher = events.subscribe([&](const Event& /*event*/) {
    if (Screen::out().broken()) loop.cancel();
  });

  remember_choices(state, agent);
  const RunResult result = loop.run(agent.run(state));
  // `run_finished` stays the last event on stdout.
  events.unsubscribe(printer);
  events.unsubscribe(watcher);
  loop.run(agent.end_session(state));
  loop.run(agent.close());
  loop.run(agent.end_session(state));  // For what async hooks have reported meanwhile.
  return conclude(result);
}

AgentOptions options_for(const RunRequest& request, const std::filesystem::path& workspace) {
  AgentOptions options = request.session.agent.options_in(workspace);
  options.approver = terminal_approver(false);
  options.asks_user = options.approver != nullptr;
  options.reports_progress = request.output == "text" && Screen::err().is_terminal();
  options.tracer = Tracer::from_environment();
  return options;
}

int start(const RunRequest& request) {
  AgentOptions options =
      options_for(request, workspace_named(request.session.agent.settings.workspace));
  std::string prompt = read_prompt(request);
  Images images = read_images(request);
  CommandLoop loop;
  Agent agent = Agent::from_settings(std::move(options));
  AgentState state = agent.new_session(std::move(prompt), {}, {}, std::move(images));
  return run_once(request, loop, agent, state);
}

/// It needs no model, settings or workspace.
int show_last_result(const RunRequest& request, StoredSessions& stored, AgentState& state) {
  ScriptedModel never_asked;
  EventEmitter events;
  events.subscribe(printer_for(request.output));
  return conclude(stored.loop.run(run_agent(state, never_asked, {}, {.emitter = &events})));
}

int resume(const RunRequest& request) {
  const std::string prompt = read_prompt(request);
  const Images images = read_images(request);
  const bool has_prompt = !prompt.empty() || !images.empty();
  StoredSessions stored{{.state_dir = request.session.agent.settings.state_dir}};
  AgentState state = request.session.take_up(stored);
  if (!has_prompt && state.is_answered()) return show_last_result(request, stored, state);
  if (std::error_code missing; !is_directory(state.workspace(), missing)) {
    throw UsageError{
        fmt::format("the session's workspace {} is gone. If it was renamed, name the new folder "
                    "with --workspace.",
                    state.workspace().string())};
  }
  AgentOptions options = options_for(request, state.workspace());
  options.journal = stored.journal;
  Agent agent = agent_to_resume(state, std::move(options));
  if (has_prompt) state.add_prompt(prompt, images);
  return run_once(request, stored.loop, agent, state);
}

/// Completes the runtime's advice, which knows no flags.
const char* flag_that_lifts(EndReason reason) {
  if (reason == EndReason::max_steps) return ", with --max-steps";
  return reason == EndReason::token_budget ? ", with --token-budget" : "";
}

}  // namespace

AgentState SessionRequest::take_up(StoredSessions& stored) const {
  const std::string& workspace = agent.settings.workspace;
  return stored.resume(stored.find({.id = resume, .workspace = workspace}), workspace);
}

int conclude(const RunResult& result) {
  const bool is_refused = result.reason == EndReason::refused;
  if (is_refused) report_error("the model declined the task; reword it");
  if (!result.error.empty()) report_error(result.error + flag_that_lifts(result.reason));
  if (result.status == RunStatus::cancelled) return exit_cancelled;
  if (Screen::out().broken())
    throw std::runtime_error{"cannot write to stdout; check what reads it"};
  if (result.status == RunStatus::limit) return exit_limit;
  return result.status == RunStatus::completed && !is_refused ? exit_success : exit_failure;
}

int run_command(const RunRequest& request) {
  try {
    return request.session.takes_up_a_session() ? resume(request) : start(request);
  } catch (const JournalError& error) {
    // A script that asked for JSON gets its object even so.
    const RunResult failure{.session_id = request.session.resume,
                            .error = to_utf8(error.what()),
                            .reason = EndReason::journal_error};
    if (request.output != "text") {
      printer_for(request.output)(
          {.type = EventType::run_finished, .session_id = failure.session_id, .result = &failure});
    }
    throw;
  }
}

}  // namespace tenter::app
