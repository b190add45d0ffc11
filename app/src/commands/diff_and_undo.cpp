#include "commands/exit_code.hpp"
#include "commands/stored_sessions.hpp"
#include "terminal/patch_view.hpp"

namespace tenter::app {

int diff_command(const DiffRequest& request) {
  StoredSessions stored{request.session.state_dir};
  const std::string id = stored.find(request.session).session_id;
  print_diff(stored.loop.run(Snapshots{stored.folder}.diff(
      stored.journal, id, request.step > 0 ? std::optional{request.step} : std::nullopt)));
  return exit_success;
}

int undo_command(const UndoRequest& request) {
  StoredSessions stored{request.session.state_dir};
  AgentState state =
      stored.loop.run(AgentState::resume(stored.journal, stored.find(request.session).session_id));
  const UndoReport report = stored.loop.run(Snapshots{stored.folder}.undo(state, request.options));
  print_undo(report, "tenter undo " + state.session_id() + " --redo");
  return report.not_undoable.empty() && report.failed.empty() ? exit_success : exit_failure;
}

}  // namespace tenter::app
