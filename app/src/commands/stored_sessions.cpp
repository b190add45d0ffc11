#include "commands/stored_sessions.hpp"

#include <fmt/format.h>

#include "commands/exit_code.hpp"

namespace tenter::app {

StoredSessions::StoredSessions(const std::string& state_dir, Use use)
    : folder{state_folder(state_dir)},
      journal{use == Use::store || exists(folder / "journal.db")
                  ? Journal::sqlite(folder / "journal.db")
                  : Journal::in_memory()} {}

SessionSummary StoredSessions::find(const SessionChoice& choice) {
  const bool latest = choice.id.empty();
  const SessionQuery query{.session_id = choice.id,
                           .workspace = latest ? workspace_named(choice.workspace) : "",
                           .include_deleted = !latest,
                           .limit = 1};
  const auto found = loop.run(journal.sessions(query));
  if (!found.empty()) return found.front();
  throw UsageError{fmt::format(
      "{} has no session {}. See tenter sessions, and check --state-dir.", folder.string(),
      latest ? "for the workspace " + query.workspace.string() : choice.id)};
}

}  // namespace tenter::app
