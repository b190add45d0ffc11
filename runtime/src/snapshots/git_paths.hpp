#pragma once

#include <tenter/shell/word.hpp>
#include <tenter/tools/git.hpp>

// The kinds of file in a repository's own folder.
namespace tenter {

/// `choices` are as for `shell::one_of`.
inline bool is_git_path(std::string_view path, std::string_view choices = "*") {
  const auto git = split_git_path(path);
  return git && shell::one_of(git->rest, choices);
}

/// Named by its content, so it never changes.
inline bool is_git_object(std::string_view path) {
  return is_git_path(path, "objects/*|lfs/objects/*") &&
         !is_git_path(path, "objects/info/*|objects/pack/multi-pack-index");
}

/// What git keeps for itself, and no person wants to see listed.
inline bool is_git_bookkeeping(std::string_view path) {
  return is_git_path(path) &&
         (path.ends_with(".sample") ||
          !is_git_path(path, "HEAD|refs/*|packed-refs|config*|commondir|hooks/*"));
}

}  // namespace tenter
