#include <algorithm>

#include "commands/stored_sessions.hpp"
#include "program/exit_code.hpp"
#include "terminal/patch_view.hpp"

namespace tenter::app {
namespace {

/// A report names only these and git's folders with a slash at the end.
bool is_build_folder(const UndoReport::LeftAlone& left) {
  return left.path.ends_with('/') && !left.path.ends_with(".git/");
}

}  // namespace

int diff_command(const DiffRequest& request) {
  StoredSessions stored{request.session};
  const SessionSummary session = stored.find(request.session);
  print_diff(stored.loop.run(Snapshots{stored.folder_for(session.workspace)}.diff(
      stored.journal, session.session_id,
      request.step > 0 ? std::optional{request.step} : std::nullopt,
      Screen::out().is_terminal() ? PatchForm::for_reading : PatchForm::portable)));
  return exit_success;
}

int undo_command(const UndoRequest& request) {
  StoredSessions stored{request.session};
  const SessionSummary session = stored.find(request.session);
  // A session is undone in its own workspace, as long as that is there.
  stored.require_key(StoredSessions::Signing::records);
  std::error_code missing;
  AgentState state =
      stored.resume(session, is_directory(std::filesystem::path{session.workspace}, missing)
                                 ? ""
                                 : request.session.workspace);
  const UndoReport report =
      stored.loop.run(Snapshots{stored.folder_for(state.workspace())}.undo(state, request.options));
  print_undo(report,
             "tenter undo " + state.session_id() + " --redo" +
                 (stored.is_database ? " --database URL" : ""),
             request.options.force ? "" : "the same command with --force");
  const bool is_whole = report.not_undoable.empty() && report.failed.empty() &&
                        std::ranges::all_of(report.left_alone, is_build_folder);
  return is_whole ? exit_success : exit_failure;
}

}  // namespace tenter::app
