#pragma once

#include <tenter/journal/journal.hpp>

#include "commands/history.hpp"
#include "program/command_loop.hpp"
#include "settings/folders.hpp"

namespace tenter::app {

/// The state folder or the database, opened.
struct StoredSessions {
  /// Looking at a folder that has no journal does not make one.
  enum class Use { look, store };

  explicit StoredSessions(const SessionChoice& where, Use use = Use::look);

  /// Throws `UsageError` if there is no such session. The start of an id will do, if only one has
  /// it.
  SessionSummary find(const SessionChoice& choice);
  /// If `id` has the form of a subagent's session: its root, and the end of the id, such as `-1`.
  std::optional<std::pair<SessionSummary, std::string>> find_root(const std::string& id);
  /// Resumes it. If its workspace has been renamed to `workspace`, which is a flag's value, the
  /// session follows. Throws `UsageError` for any other workspace but its own.
  AgentState resume(const SessionSummary& session, const std::string& workspace);

  /// For a command on all sessions, which a mistyped folder must not turn into an all-clear. Throws
  /// `UsageError`. Gives the workspace, or nothing for all of them.
  std::filesystem::path require_named(const SessionChoice& where);

  /// What a command is about to sign.
  enum class Signing { records, file };
  /// Throws `UsageError` if that would take a key which the journal's verifiers cannot have. Only
  /// a run replaces a lost key.
  void require_key(Signing what);

  /// The state folder that has the snapshots of a workspace's sessions.
  [[nodiscard]] std::filesystem::path folder_for(const std::filesystem::path& workspace) const;
  /// For messages.
  [[nodiscard]] std::string name() const { return is_database ? "the database" : folder.string(); }

  bool is_database;
  bool is_folder_named;
  std::filesystem::path folder;
  Journal journal;
  CommandLoop loop;
};

}  // namespace tenter::app
