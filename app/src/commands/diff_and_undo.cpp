#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <tenter/io/text.hpp>

#include "commands/exit_code.hpp"
#include "commands/stored_sessions.hpp"
#include "terminal/screen.hpp"

namespace tenter::app {
namespace {

std::string coloured(const Screen& screen, std::string_view patch) {
  std::string text;
  while (!patch.empty()) {
    const std::string_view raw = patch.substr(0, patch.find('\n'));
    patch.remove_prefix(std::min(raw.size() + 1, patch.size()));
    std::string line = printable(raw.ends_with('\r') ? raw.substr(0, raw.size() - 1) : raw);
    if (line.starts_with("diff ")) line = screen.paint(Colour::bold, line);
    if (line.starts_with("@@")) line = screen.paint(Colour::cyan, line);
    if (line.starts_with('+')) line = screen.paint(Colour::green, line);
    if (line.starts_with('-')) line = screen.paint(Colour::red, line);
    text += line + '\n';
  }
  return text;
}

void print_report(const UndoReport& report, const std::string& id) {
  Screen& out = Screen::out();
  for (const std::string& path : report.restored)
    out.write(fmt::format("restored    {}\n", printable_line(path)));
  for (const std::string& path : report.removed)
    out.write(fmt::format("removed     {}\n", printable_line(path)));
  for (const auto& [path, reason] : report.left_alone) {
    out.write(fmt::format("{}  {}: {}\n", out.paint(Colour::yellow, "left alone"),
                          printable_line(path), printable_line(reason)));
  }
  for (const auto& [path, reason] : report.failed)
    report_error(fmt::format("{} was not restored: {}. Mend that, and undo again.", path, reason));
  for (const int step : report.not_undoable) {
    report_error(fmt::format(
        "step {} has no snapshot, so what it changed was not undone; see tenter audit {}", step,
        id));
  }
  const bool changed = !report.restored.empty() || !report.removed.empty();
  Screen::err().write(
      changed ? fmt::format("To take this back: tenter undo {} --redo\n", printable_line(id))
              : "No file was changed.\n");
}

}  // namespace

int diff_command(const DiffRequest& request) {
  StoredSessions stored{request.session.state_dir};
  const std::string id = stored.find(request.session).session_id;
  const SessionDiff diff = stored.loop.run(Snapshots{stored.folder}.diff(
      stored.journal, id, request.step > 0 ? std::optional{request.step} : std::nullopt));
  Screen& out = Screen::out();
  // A pipe gets the exact bytes, for git apply.
  out.write(out.is_terminal() ? coloured(out, diff.patch) : diff.patch);
  for (const std::string& note : diff.notes) spdlog::warn("{}", printable_line(note));
  if (diff.patch.empty() && diff.notes.empty()) Screen::err().write("No file was changed.\n");
  return exit_success;
}

int undo_command(const UndoRequest& request) {
  StoredSessions stored{request.session.state_dir};
  AgentState state =
      stored.loop.run(AgentState::resume(stored.journal, stored.find(request.session).session_id));
  const UndoReport report = stored.loop.run(Snapshots{stored.folder}.undo(state, request.options));
  print_report(report, state.session_id());
  return report.not_undoable.empty() && report.failed.empty() ? exit_success : exit_failure;
}

}  // namespace tenter::app
