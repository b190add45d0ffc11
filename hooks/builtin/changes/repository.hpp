#pragma once

#include <map>

#include <tenter/tools/git.hpp>

#include "changes/finding.hpp"

namespace tenter::risk {

/// One repository, as it was before a call and as the call would leave it. It works whether or not
/// the changes have been applied. What is no task blocks.
class Repository {
 public:
  Repository(const ApplyContext& call, std::filesystem::path working_tree);
  /// Takes the path of a `.git` from the workspace. Nothing if it has no working tree.
  static std::optional<Repository> with_folder(const ApplyContext& call, std::string_view folder);

  /// From the workspace, for a name in the repository.
  [[nodiscard]] std::string path_of(std::string_view name) const {
    return (tree_ / name).lexically_relative(workspace_);
  }
  [[nodiscard]] const std::filesystem::path& tree() const { return tree_; }
  [[nodiscard]] const GitIndex& index_before() const { return before_; }
  [[nodiscard]] const GitIndex& index_after() const { return after_ ? *after_ : before_; }
  /// Whether the call ran `git reset`, as its reflog shows.
  [[nodiscard]] bool was_reset() const { return was_reset_; }
  /// The commits that the call made, left or went to.
  [[nodiscard]] const std::vector<std::string>& commits_visited() const { return visited_; }

  /// As `ask_git`, with the call's new objects in sight.
  [[nodiscard]] Task<std::optional<std::vector<std::string>>> ask(
      std::vector<std::string> arguments, std::string input = {}) const {
    return ask_git(tree_, std::move(arguments), std::move(input), new_objects_);
  }
  /// For each line of `names`, such as `HEAD:a.c`, the object's id or a line that ends in
  /// "missing".
  [[nodiscard]] Task<std::optional<std::vector<std::string>>> ids_of(std::string names) const {
    return ask({"cat-file", "--batch-check=%(objectname)"}, std::move(names));
  }

 private:
  void visit(std::string_view text);

  std::filesystem::path workspace_;
  std::filesystem::path tree_;
  bool was_reset_ = false;
  GitIndex before_;
  std::optional<GitIndex> after_;
  std::vector<std::string> visited_;
  std::filesystem::path new_objects_;
};

}  // namespace tenter::risk
