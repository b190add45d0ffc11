#pragma once

#include <tenter/runtime/journal.hpp>

#include "commands/command_loop.hpp"
#include "commands/history.hpp"
#include "settings/folders.hpp"

namespace tenter::app {

/// The state folder, opened.
struct StoredSessions {
  /// Looking at a folder that has no journal does not make one.
  enum class Use { look, store };

  explicit StoredSessions(const std::string& state_dir, Use use = Use::look);

  /// Throws `UsageError` if there is no such session.
  SessionSummary find(const SessionChoice& choice);

  std::filesystem::path folder;
  Journal journal;
  CommandLoop loop;
};

}  // namespace tenter::app
