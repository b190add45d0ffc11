#pragma once

#include <map>

#include <tenter/io/task.hpp>

#include "fork/tree_copy.hpp"

namespace tenter {

/// Reads one commit of a fork's repository. Git sees only the objects, and so runs nothing that the
/// repository configures. Its tasks must be awaited shielded, and throw if git fails.
class CommitReader {
 public:
  /// `scratch` is an empty or missing folder, which the caller removes.
  CommitReader(const TreeCopy& tree, const std::string& git_folder, std::string commit,
               std::filesystem::path scratch);

  /// The blob of each file and symlink, by its path in the commit.
  Task<std::map<std::string, std::string>> list();
  /// Gives an index that stages the commit. `list` comes first, and refuses one that is too large.
  Task<std::filesystem::path> stage();
  /// Gives a folder that has these of its files. `stage` comes first.
  Task<std::filesystem::path> check_out(std::vector<std::string> paths);

 private:
  Task<std::string> git(std::vector<std::string> arguments, std::string input = {});

  std::string objects_;
  std::string commit_;
  std::filesystem::path scratch_;
};

/// Whether reading its objects could lead out of the workspace.
bool borrows_objects(const TreeCopy& tree, const std::string& git_folder);

}  // namespace tenter
