#include "commands/stored_sessions.hpp"

#include <fmt/format.h>

#include "program/exit_code.hpp"
#include "server/services/volume.hpp"

namespace tenter::app {

namespace {

constexpr std::size_t min_id_prefix = 4;

Journal open_folder(const std::filesystem::path& folder, StoredSessions::Use use) {
  const auto file = journal_in(folder);
  return use == StoredSessions::Use::store || exists(file) ? Journal::sqlite(file)
                                                           : Journal::in_memory();
}

/// A fleet's key is on its volume. Where that is not mounted, the state folder's own must do.
Journal open_database(const std::string& url, const std::filesystem::path& folder) {
  const auto open_with_keys_in = [&](const std::filesystem::path& state) {
    return Journal::postgres(url, {.may_set_up = false, .signing = {signing_keys_in(state)}});
  };
  const Journal journal = open_with_keys_in(folder);
  const auto latest = CommandLoop{}.run(journal.sessions({.include_deleted = true, .limit = 1}));
  const auto shared = latest.empty() ? std::nullopt : Volume::state_around(latest[0].workspace);
  return shared ? open_with_keys_in(*shared) : journal;
}

}  // namespace

StoredSessions::StoredSessions(const SessionChoice& where, Use use)
    : is_database{!where.database.empty()},
      folder{is_database ? find_state_folder(where.state_dir) : state_folder(where.state_dir)},
      journal{is_database ? open_database(where.database, folder) : open_folder(folder, use)} {}

std::filesystem::path StoredSessions::folder_for(const std::filesystem::path& workspace) const {
  const auto shared = is_database ? Volume::state_around(workspace) : std::nullopt;
  return shared ? *shared : state_folder(folder);
}

AgentState StoredSessions::resume(const SessionSummary& session, const std::string& workspace) {
  std::error_code missing;
  const std::filesystem::path own = session.workspace;
  // A symlink at the old name says where it has gone.
  const std::filesystem::path now =
      own.empty() ? own : workspace_named(workspace.empty() ? own.native() : workspace);
  const bool is_still_there = is_directory(own, missing) && workspace_named(own) == own;
  if (now != own && is_still_there) {
    throw UsageError{
        fmt::format("the session {} belongs to the workspace {}. Leave out --workspace.",
                    session.session_id, session.workspace)};
  }
  AgentState state = loop.run(AgentState::resume(journal, session.session_id));
  if (now != own) loop.run(Snapshots{folder_for(own)}.follow(state, Workspace{now}));
  return state;
}

SessionSummary StoredSessions::find(const SessionChoice& choice) {
  const bool latest = choice.id.empty();
  const SessionQuery query{.session_id = choice.id,
                           .workspace = latest ? workspace_named(choice.workspace) : "",
                           .include_deleted = !latest,
                           .limit = 1};
  auto found = loop.run(journal.sessions(query));
  if (found.empty() && choice.id.size() >= min_id_prefix) {
    found = loop.run(journal.sessions({.limit = SIZE_MAX}));
    std::erase_if(
        found, [&](const SessionSummary& one) { return !one.session_id.starts_with(choice.id); });
  }
  if (found.size() > 1) {
    throw UsageError{fmt::format("{} sessions have an id that starts with {}. Give more of it.",
                                 found.size(), choice.id)};
  }
  if (!found.empty()) return found.front();
  throw UsageError{fmt::format("{} has no session {}. See tenter sessions, and check {}.", name(),
                               latest ? "for the workspace " + query.workspace.string() : choice.id,
                               is_database ? "--database" : "--state-dir")};
}

}  // namespace tenter::app
