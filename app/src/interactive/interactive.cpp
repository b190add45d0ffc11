#include "interactive/interactive.hpp"

#include <unistd.h>

#include <boost/algorithm/string/trim.hpp>
#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "async/scope_exit.hpp"
#include "commands/exit_code.hpp"
#include "interactive/slash_commands.hpp"
#include "terminal/line_reader.hpp"

namespace tenter::app {
namespace {

void greet(const Sitting& sitting) {
  Screen& err = Screen::err();
  err.write(fmt::format("{} in {}, with {}\n", err.paint(Colour::bold, "Tenter"),
                        printable_line(sitting.agent.workspace().root().native()),
                        printable_line(sitting.agent.model_spec())));
  if (sitting.state) {
    const History messages = sitting.state->messages();
    err.write(fmt::format("Continuing the session {}. {}\n",
                          printable_line(sitting.state->session_id()),
                          sitting.state->is_answered() && !messages.empty()
                              ? "It ended with: " + excerpt(messages.back()->text, 200)
                              : "Its last run did not finish; say how to go on."));
  }
  err.write(
      err.paint(Colour::dim, "/help lists the commands. Ctrl-C stops a run, and Ctrl-D leaves.") +
      '\n');
}

/// Nothing that goes wrong with one line ends a person's session.
void serve_person(Sitting& sitting) {
  greet(sitting);
  PromptHistory prompts{sitting.stored.folder};
  const auto editor = line_editor(sitting.stored.loop, prompts);
  while (!sitting.is_over && !sitting.stored.loop.told_to_quit()) {
    std::optional<std::string> line;
    try {
      Screen::err().write("\n");
      line = editor->read();
      if (!line) return;
      // Afterwards, since a first prompt is what starts a session.
      const ScopeExit assign{[&] {
        if (sitting.state) prompts.assign(*line, sitting.state->session_id());
      }};
      obey(sitting, boost::trim_copy(*line));
    } catch (const Interrupted&) {
      sitting.stop_spinner();
      if (line) Screen::err().write("Stopped.\n");
    } catch (const std::exception& error) {
      sitting.stop_spinner();
      report_error(error.what());
      if (!line) return;
    }
  }
}

/// A script's later lines count on the earlier ones, so the first that fails is the last.
int serve_script(Sitting& sitting) {
  const auto reader = plain_reader(sitting.stored.loop);
  while (!sitting.is_over && !sitting.stored.loop.told_to_quit()) {
    const auto line = reader->read();
    if (!line) break;
    if (const int code = obey(sitting, boost::trim_copy(*line)); code != exit_success) return code;
  }
  return exit_success;
}

}  // namespace

int interactive_command(const SessionRequest& request) {
  Sitting sitting{request};
  int code = exit_success;
  try {
    if (::isatty(STDIN_FILENO) == 1 && Screen::err().is_terminal()) {
      sitting.stored.loop.outlast_interrupts();
      serve_person(sitting);
    } else {
      code = serve_script(sitting);
    }
  } catch (...) {
    sitting.close();
    throw;
  }
  sitting.close();
  return sitting.stored.loop.told_to_quit() ? exit_cancelled : code;
}

}  // namespace tenter::app
