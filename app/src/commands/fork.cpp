#include <tenter/io/text.hpp>

#include "commands/stored_sessions.hpp"
#include "program/exit_code.hpp"
#include "terminal/screen.hpp"

namespace tenter::app {

int fork_command(const ForkRequest& request) {
  StoredSessions stored{request.session};
  const SessionSummary session = stored.find(request.session);
  const std::filesystem::path state = stored.folder_for(session.workspace);
  if (state != stored.folder_for(workspace_named(request.workspace))) {
    throw UsageError{
        "a fork keeps its snapshots beside the original's; give it a workspace on the same volume, "
        "or fork through the server"};
  }
  stored.require_key(StoredSessions::Signing::records);
  ForkOptions options{request.workspace};
  if (request.to_step > 0) options.to_step = request.to_step;
  const ForkReport fork =
      stored.loop.run(Snapshots{state}.fork(stored.journal, session.session_id, options));
  for (const std::string& note : fork.notes) Screen::err().write(printable_line(note) + ".\n");
  Screen::out().write(fork.session_id + '\n');
  return exit_success;
}

}  // namespace tenter::app
