#include "interactive/interactive.hpp"

#include <algorithm>

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "async/scope_exit.hpp"
#include "interactive/completion.hpp"
#include "interactive/permission_modes.hpp"
#include "interactive/slash_commands.hpp"
#include "program/exit_code.hpp"
#include "terminal/keyboard.hpp"
#include "terminal/line_reader.hpp"

namespace tenter::app {
namespace {

void greet(const InteractiveSession& session) {
  Screen& err = Screen::err();
  err.write(fmt::format("{} in {}, with {}\n", err.paint(Colour::bold, "Tenter"),
                        printable_line(session.agent.workspace().root().native()),
                        printable_line(session.agent.model_name())));
  if (session.state && !session.state->messages().empty()) {
    const History messages = session.state->messages();
    err.write(fmt::format(
        "Continuing the session {}. {}\n", printable_line(session.state->session_id()),
        session.state->is_answered() ? "It ended with: " + excerpt(messages.back()->text, 200)
                                     : "Its last run did not finish; say how to go on."));
  }
  err.write(
      err.paint(Colour::dim, "/help lists the commands. Esc stops a run, and Ctrl-D leaves.") +
      '\n');
}

EditorActions editor_actions(InteractiveSession& session) {
  return {.prompt =
              [&session] {
                const PermissionMode mode = session.mode();
                return fmt::format("{}> ", mode == PermissionMode::standard ? "" : to_string(mode));
              },
          .complete = [&session](std::string_view line) { return complete(session, line); },
          .next_mode = [&session] { session.agent.switch_mode(mode_after(session.mode())); }};
}

/// Nothing that goes wrong with one line ends a person's session.
void serve_person(InteractiveSession& session, std::string first_line) {
  greet(session);
  PromptHistory prompts{session.stored.folder};
  const auto editor = line_editor(session.stored.loop, prompts, editor_actions(session));
  if (!first_line.empty()) prompts.add(first_line);
  while (!session.is_over && !session.stored.loop.told_to_quit()) {
    std::optional<std::string> line;
    try {
      Screen::err().write("\n");
      line = first_line.empty() ? editor->read() : std::exchange(first_line, {});
      if (!line) return;
      // Afterwards, since a first prompt is what starts a session.
      const ScopeExit assign{[&] {
        if (session.state) prompts.assign(*line, session.state->session_id());
      }};
      run_line(session, boost::trim_copy(*line));
    } catch (const Interrupted&) {
      session.stop_spinner();
      if (line) Screen::err().write("Stopped.\n");
    } catch (const std::exception& error) {
      session.stop_spinner();
      report_error(error.what());
      if (!line) return;
    }
  }
}

/// A script's later lines count on the earlier ones, so the first that fails is the last.
int serve_script(InteractiveSession& session) {
  const auto reader = plain_reader(session.stored.loop);
  while (!session.is_over && !session.stored.loop.told_to_quit()) {
    const auto line = reader->read();
    if (!line) break;
    if (const int code = run_line(session, boost::trim_copy(*line)); code != exit_success)
      return code;
  }
  return exit_success;
}

/// A mistyped command must not start a run.
void refuse_lone_word(const std::string& prompt) {
  if (prompt.empty() || !std::ranges::all_of(prompt, boost::is_from_range('a', 'z'))) return;
  throw UsageError{fmt::format(
      R"(there is no command "{0}"; see tenter --help. For a task of one word, write "{0}.")",
      preview(prompt))};
}

}  // namespace

int interactive_command(const InteractiveRequest& request) {
  refuse_lone_word(request.prompt);
  // As in `git diff | tenter "Review this"`, what is piped in belongs to the prompt.
  if (!request.prompt.empty() && !has_person()) {
    RunRequest run{request.session, request.prompt};
    if (run.session.resume == InteractiveRequest::pick) run.session = {run.session.agent, {}, true};
    return run_command(run);
  }
  InteractiveSession session{request.session};
  int code = exit_success;
  try {
    if (has_person()) {
      session.stored.loop.outlast_interrupts();
      serve_person(session, request.prompt);
    } else {
      code = serve_script(session);
    }
  } catch (...) {
    session.close();
    throw;
  }
  session.close();
  return session.stored.loop.told_to_quit() ? exit_cancelled : code;
}

}  // namespace tenter::app
