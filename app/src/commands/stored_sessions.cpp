#include "commands/stored_sessions.hpp"

#include <cstdlib>

#include <fmt/format.h>

#include <tenter/journal/evidence.hpp>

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

/// The state folder on the volume of the latest session, if that is mounted here.
std::optional<std::filesystem::path> volume_of_latest(const Journal& journal) {
  const auto latest = CommandLoop{}.run(journal.sessions({.include_deleted = true, .limit = 1}));
  return latest.empty() ? std::nullopt : Volume::state_around(latest[0].workspace);
}

/// A fleet's key is on its volume. Where that is not mounted, the state folder's own must do.
Journal open_database(const std::string& url, const std::filesystem::path& folder) {
  const auto open_with_keys_in = [&](const std::filesystem::path& state) {
    const auto keys = state.empty() ? state : signing_keys_in(state);
    return Journal::postgres(url, {.may_set_up = false, .signing = {keys}});
  };
  const Journal journal = open_with_keys_in(folder);
  const auto shared = volume_of_latest(journal);
  return shared ? open_with_keys_in(*shared) : journal;
}

/// The session with this id, or else those whose ids start with it.
std::vector<SessionSummary> sessions_named(StoredSessions& stored, const std::string& id) {
  auto found =
      stored.loop.run(stored.journal.sessions({.session_id = id, .include_deleted = true}));
  if (!found.empty() || id.size() < min_id_prefix) return found;
  found = stored.loop.run(stored.journal.sessions({.limit = SIZE_MAX}));
  std::erase_if(found, [&](const SessionSummary& one) { return !one.session_id.starts_with(id); });
  return found;
}

}  // namespace

StoredSessions::StoredSessions(const SessionChoice& where, Use use)
    : is_database{!where.database.empty()},
      is_folder_named{!where.state_dir.empty()},
      folder{is_database ? find_state_folder(where.state_dir) : state_folder(where.state_dir)},
      journal{is_database ? open_database(where.database, folder) : open_folder(folder, use)} {}

std::filesystem::path StoredSessions::folder_for(const std::filesystem::path& workspace) const {
  const auto shared = is_database ? Volume::state_around(workspace) : std::nullopt;
  return shared ? *shared : state_folder(folder);
}

void StoredSessions::require_key(Signing what) {
  if (!is_database && !exists(journal_in(folder))) return;
  const KeyStatus key = loop.run(key_status(journal));
  if (is_database && !(key.exists && key.has_signed_here) && !volume_of_latest(journal)) {
    // An auditor may sign a checkpoint with a key of their own, which must not touch a session.
    const bool may_use_own = !key.is_journal_signed || (key.exists && what == Signing::file);
    if (is_folder_named && may_use_own) return;
    throw UsageError{
        "the nodes' key is on their volume, and no session leads to that from here. Run this where "
        "the volume is mounted, or pass --state-dir ROOT/.tenter."};
  }
  if (key.exists || !key.is_journal_signed) return;
  throw UsageError{fmt::format(
      "the journal is signed, and its key {} is missing. Restore that, or run this where it is. If "
      "it is lost for good, the next tenter run or tenter serve makes a new one.",
      key.file.string())};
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

std::filesystem::path StoredSessions::require_named(const SessionChoice& where) {
  const char* variable = std::getenv("TENTER_STATE_DIR");
  const bool is_named = !where.state_dir.empty() || (variable && *variable != '\0');
  if (!is_database && is_named && !exists(journal_in(folder))) {
    throw UsageError{fmt::format("{} has no journal.db, so it has no sessions. Check {}.", name(),
                                 where.state_dir.empty() ? "TENTER_STATE_DIR" : "--state-dir")};
  }
  if (where.workspace.empty()) return {};
  std::filesystem::path workspace = workspace_named(where.workspace);
  if (std::error_code missing;
      is_directory(workspace, missing) ||
      !loop.run(journal.sessions({.workspace = workspace, .include_deleted = true, .limit = 1}))
           .empty())
    return workspace;
  throw UsageError{fmt::format("{} is no folder, and {} has no session for it. Check --workspace.",
                               workspace.string(), name())};
}

std::optional<std::pair<SessionSummary, std::string>> StoredSessions::find_root(
    const std::string& id) {
  const auto dash = id.find_last_not_of("0123456789");
  if (dash == std::string::npos || dash == 0 || dash + 1 == id.size() || id[dash] != '-' ||
      !sessions_named(*this, id).empty())
    return std::nullopt;
  const auto roots = sessions_named(*this, id.substr(0, dash));
  if (roots.size() != 1) return std::nullopt;
  return std::pair{roots.front(), id.substr(dash)};
}

SessionSummary StoredSessions::find(const SessionChoice& choice) {
  const bool latest = choice.id.empty();
  const SessionQuery query{.workspace = latest ? workspace_named(choice.workspace) : "",
                           .limit = 1};
  const auto found = latest ? loop.run(journal.sessions(query)) : sessions_named(*this, choice.id);
  if (found.size() > 1) {
    throw UsageError{fmt::format("{} sessions have an id that starts with {}. Give more of it.",
                                 found.size(), choice.id)};
  }
  if (!found.empty()) return found.front();
  if (const auto root = find_root(choice.id)) {
    throw UsageError{
        fmt::format("{} names a subagent, which is part of the session {}. Give that id.",
                    choice.id, root->first.session_id)};
  }
  throw UsageError{fmt::format("{} has no session {}. See tenter sessions, and check {}.", name(),
                               latest ? "for the workspace " + query.workspace.string() : choice.id,
                               is_database ? "--database" : "--state-dir")};
}

}  // namespace tenter::app
