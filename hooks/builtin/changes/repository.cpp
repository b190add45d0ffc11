#include "changes/repository.hpp"

#include <tenter/io/strings.hpp>

#include "changes/references.hpp"

namespace tenter::risk {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_visited_commits = 32;

}  // namespace

Repository::Repository(const ApplyContext& call, fs::path working_tree)
    : workspace_{call.workspace()}, tree_{std::move(working_tree)} {
  const fs::path own = git_folder_of(tree_);
  const std::string folder = own.lexically_relative(call.workspace());
  // A linked worktree has its own HEAD and index, and shares the rest.
  const bool is_linked = own.parent_path().filename() == "worktrees";
  const std::string shared =
      is_linked ? fs::path{folder}.parent_path().parent_path().native() : folder;

  if (const Change* index = change_to(call, folder + "/index")) {
    before_ = GitIndex::in(index->before());
    after_ = GitIndex::in(index->after());
  } else {
    before_ = GitIndex::of(tree_);
  }
  for (const std::string& log : {shared + "/logs/refs/stash", folder + "/logs/HEAD"}) {
    for (const auto& [from, to, reason] : added_reflog_entries(change_to(call, log))) {
      was_reset_ |= reason.starts_with("reset:");
      visit(from);
      visit(to);
    }
  }
  for (const Change& branch : changes_in(call, shared + "/refs/heads")) {
    visit(branch.before().read(100));
    visit(branch.after().read(100));
  }
  for (const Change& object : changes_in(call, shared + "/objects")) {
    const std::string& file = object.after().file;
    if (!file.empty()) new_objects_ = file.substr(0, file.rfind("/objects/") + 8);
  }
}

std::optional<Repository> Repository::with_folder(const ApplyContext& call,
                                                  std::string_view folder) {
  const fs::path real = (call.workspace() / folder).lexically_normal();
  const fs::path tree = working_tree_of(real);
  if (tree.empty() || git_folder_of(tree) != real) return std::nullopt;
  return Repository{call, tree};
}

void Repository::visit(std::string_view text) {
  const std::string_view id = trimmed(text);
  if (is_commit_id(id) && visited_.size() < max_visited_commits &&
      std::ranges::count(visited_, id) == 0)
    visited_.emplace_back(id);
}

}  // namespace tenter::risk
