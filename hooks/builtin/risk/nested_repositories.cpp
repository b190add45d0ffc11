#include "risk/nested_repositories.hpp"

#include <deque>
#include <filesystem>

#include "risk/risk_rule.hpp"

namespace tenter::risk {
namespace {

namespace fs = std::filesystem;

/// Large, and filled by tools alone.
constexpr std::string_view unsearched = ".git|node_modules|.venv|__pycache__";

bool is_git_folder(const fs::path& path) {
  std::error_code missing;
  return path.native().ends_with(".git") && is_directory(symlink_status(path, missing)) &&
         exists(symlink_status(path / "HEAD", missing));
}

}  // namespace

const std::vector<std::string>& NestedRepositories::unpushed_under(const std::string& folder) {
  const auto [entry, is_new] = found_.try_emplace(folder);
  if (is_new) entry->second = search(folder);
  return entry->second;
}

std::vector<std::string> NestedRepositories::search(const std::string& start) {
  std::vector<std::string> found;
  const auto consider = [&](const fs::path& path) {
    if (path != facts_.root + "/.git" && is_git_folder(path) && has_unpushed_commits(path))
      found.push_back(path);
  };
  consider(start);  // It may be a bare one.
  std::error_code error;
  if (!is_directory(fs::symlink_status(start, error)) || start.ends_with("/.git")) return found;
  for (std::deque<fs::path> ahead{start}; !ahead.empty() && names_left_ > 0; ahead.pop_front()) {
    consider(ahead.front() / ".git");
    for (fs::directory_iterator at{ahead.front(), error}, end;
         !error && at != end && --names_left_ > 0; at.increment(error)) {
      std::error_code missing;
      if (!at->is_symlink(missing) && at->is_directory(missing) &&
          !one_of(at->path().filename().native(), unsearched))
        ahead.push_back(at->path());
    }
  }
  return found;
}

bool NestedRepositories::has_unpushed_commits(const std::string& git_folder) {
  return has_unpushed_work(references_of(git_folder),
                           facts_.read(git_folder + "/logs/HEAD").value_or(""));
}

References NestedRepositories::references_of(const std::string& git_folder) {
  References references = packed_references(facts_.read(git_folder + "/packed-refs").value_or(""));
  const auto add_loose = [&](const std::string& file) {
    if (const auto commit = facts_.read(file))
      references[file.substr(git_folder.size() + 1)] = trimmed(*commit);
  };
  add_loose(git_folder + "/HEAD");
  std::error_code error;
  for (fs::recursive_directory_iterator at{git_folder + "/refs", error}, end;
       !error && at != end && --names_left_ > 0; at.increment(error))
    add_loose(at->path());
  return references;
}

}  // namespace tenter::risk
