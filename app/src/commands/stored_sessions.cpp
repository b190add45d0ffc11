#include "commands/stored_sessions.hpp"

#include <fmt/format.h>

#include "program/exit_code.hpp"
#include "server/volume.hpp"

namespace tenter::app {

namespace {

Journal open_folder(const std::filesystem::path& folder, StoredSessions::Use use) {
  const auto file = journal_in(folder);
  return use == StoredSessions::Use::store || exists(file) ? Journal::sqlite(file)
                                                           : Journal::in_memory();
}

}  // namespace

StoredSessions::StoredSessions(const SessionChoice& where, Use use)
    : is_database{!where.database.empty()},
      folder{is_database ? find_state_folder(where.state_dir) : state_folder(where.state_dir)},
      journal{is_database ? Journal::postgres(where.database, {.may_set_up = false})
                          : open_folder(folder, use)} {}

std::filesystem::path StoredSessions::folder_for(const std::filesystem::path& workspace) const {
  const auto shared = is_database ? Volume::state_around(workspace) : std::nullopt;
  return shared ? *shared : state_folder(folder);
}

SessionSummary StoredSessions::find(const SessionChoice& choice) {
  const bool latest = choice.id.empty();
  const SessionQuery query{.session_id = choice.id,
                           .workspace = latest ? workspace_named(choice.workspace) : "",
                           .include_deleted = !latest,
                           .limit = 1};
  const auto found = loop.run(journal.sessions(query));
  if (!found.empty()) return found.front();
  throw UsageError{fmt::format("{} has no session {}. See tenter sessions, and check {}.", name(),
                               latest ? "for the workspace " + query.workspace.string() : choice.id,
                               is_database ? "--database" : "--state-dir")};
}

}  // namespace tenter::app
