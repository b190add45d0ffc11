#include "interactive/interactive.hpp"

#include <unistd.h>

#include <boost/algorithm/string/trim.hpp>
#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "async/scope_exit.hpp"
#include "interactive/slash_commands.hpp"
#include "program/exit_code.hpp"
#include "terminal/line_reader.hpp"

namespace tenter::app {
namespace {

void greet(const InteractiveSession& session) {
  Screen& err = Screen::err();
  err.write(fmt::format("{} in {}, with {}\n", err.paint(Colour::bold, "Tenter"),
                        printable_line(session.agent.workspace().root().native()),
                        printable_line(session.agent.model_name())));
  if (session.state) {
    const History messages = session.state->messages();
    err.write(fmt::format("Continuing the session {}. {}\n",
                          printable_line(session.state->session_id()),
                          session.state->is_answered() && !messages.empty()
                              ? "It ended with: " + excerpt(messages.back()->text, 200)
                              : "Its last run did not finish; say how to go on."));
  }
  err.write(
      err.paint(Colour::dim, "/help lists the commands. Ctrl-C stops a run, and Ctrl-D leaves.") +
      '\n');
}

/// Nothing that goes wrong with one line ends a person's session.
void serve_person(InteractiveSession& session) {
  greet(session);
  PromptHistory prompts{session.stored.folder};
  const auto editor = line_editor(session.stored.loop, prompts);
  while (!session.is_over && !session.stored.loop.told_to_quit()) {
    std::optional<std::string> line;
    try {
      Screen::err().write("\n");
      line = editor->read();
      if (!line) return;
      // Afterwards, since a first prompt is what starts a session.
      const ScopeExit assign{[&] {
        if (session.state) prompts.assign(*line, session.state->session_id());
      }};
      obey(session, boost::trim_copy(*line));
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
    if (const int code = obey(session, boost::trim_copy(*line)); code != exit_success) return code;
  }
  return exit_success;
}

}  // namespace

int interactive_command(const SessionRequest& request) {
  InteractiveSession session{request};
  int code = exit_success;
  try {
    if (::isatty(STDIN_FILENO) == 1 && Screen::err().is_terminal()) {
      session.stored.loop.outlast_interrupts();
      serve_person(session);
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
