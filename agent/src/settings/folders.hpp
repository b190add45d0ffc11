#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "posix/user_folders.hpp"

namespace tenter {

/// The root of the git repository below the home folder that has `folder`; or else `folder`.
/// Blocks.
std::filesystem::path repository_around(const std::filesystem::path& folder);

/// The folders whose settings apply in `workspace`: from the root of its repository down to it. As
/// in git, a repository that belongs to a stranger does not count. Blocks.
std::vector<std::filesystem::path> settings_folders(const std::filesystem::path& workspace);

/// Where Claude Code keeps the user's own files; empty if nothing says where.
std::filesystem::path claude_folder();

/// `path` with a leading `~/` spelled out.
std::string with_home(const std::string& path);

/// `find_state_folder`, or a `UsageError`.
std::filesystem::path state_folder(const std::filesystem::path& given);

inline std::filesystem::path journal_in(const std::filesystem::path& state) {
  return state / "journal.db";
}

inline std::filesystem::path transcripts_in(const std::filesystem::path& state) {
  return state / "transcripts";
}

/// Where release 1.0.0 kept what it had taken out of protected files.
inline std::filesystem::path displaced_in(const std::filesystem::path& state) {
  return state / "displaced";
}

/// What hooks have kept of a session beside the journal. Blocks.
inline void remove_session_files(const std::filesystem::path& state, const std::string& session) {
  remove(transcripts_in(state) / (session + ".jsonl"));
  remove(transcripts_in(state) / (session + ".env"));  // if a crash cut a SessionStart hook short
  remove_all(transcripts_in(state) / session);         // its children's
  remove_all(displaced_in(state) / session);
}

/// As sessions record it, even if the folder has since gone.
std::filesystem::path workspace_named(const std::string& flag);

}  // namespace tenter
