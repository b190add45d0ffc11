#include "commands/stored_sessions.hpp"

#include <fmt/format.h>

#include "commands/exit_code.hpp"

namespace tenter::app {

std::filesystem::path workspace_named(const std::string& flag) {
  const auto real = weakly_canonical(std::filesystem::absolute(flag.empty() ? "." : flag));
  return real.has_filename() ? real : real.parent_path();
}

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
