#pragma once

#include "commands/command_loop.hpp"
#include "commands/history.hpp"
#include "setup/state.hpp"

namespace tenter::app {

/// The state folder, opened.
struct StoredSessions {
  explicit StoredSessions(const std::string& state_dir)
      : folder{state_folder(state_dir)}, journal{open_journal(folder)} {}

  /// Throws `UsageError` if there is no such session.
  SessionSummary find(const SessionChoice& choice);

  std::filesystem::path folder;
  Journal journal;
  CommandLoop loop;
};

/// As sessions record it, even if the folder has since gone.
std::filesystem::path workspace_named(const std::string& flag);

}  // namespace tenter::app
