#include <fmt/format.h>

#include <tenter/io/blocking.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/shell/word.hpp>

#include "changes/references.hpp"
#include "changes/repository.hpp"

namespace tenter::risk {
namespace {

using Strings = std::vector<std::string>;

constexpr ChangeRule stash{"git-discard", "with work that is not committed",
                           "Apply it, or leave it."};

/// The commits that a stash's reflog no longer lists. Blocks.
Strings dropped_from(const Change& log) {
  // A stash that is popped and made again has another id.
  if (log.after().size >= log.before().size) return {};
  const std::vector<ReflogEntry> after = reflog_entries(log.after().read());
  Strings commits;
  for (const ReflogEntry& entry : reflog_entries(log.before().read())) {
    if (is_commit_id(entry.to) && std::ranges::count(after, entry.to, &ReflogEntry::to) == 0)
      commits.push_back(entry.to);
  }
  return commits;
}

/// Whether the call has changed one of the stash's files, or they all hold what it has.
Task<bool> is_applied(const ApplyContext& call, const Repository& repository, std::string commit) {
  const Strings list_tracked{"diff-tree", "-r", "-z", "--name-only", commit + '^', commit};
  const Strings list_untracked{"ls-tree", "-r", "-z", "--name-only", commit + "^3"};
  Strings paths;
  std::string questions;
  for (const Strings* list : {&list_tracked, &list_untracked}) {
    const auto names = co_await repository.ask(*list);
    for (const std::string& name : names.value_or(Strings{})) {
      paths.push_back(repository.path_of(name));
      questions += fmt::format("{}{}:{}\n", commit, list == &list_tracked ? "" : "^3", name);
    }
  }
  if (std::ranges::any_of(paths, [&](const std::string& path) { return change_to(call, path); }))
    co_return true;
  const auto blobs = co_await repository.ids_of(std::move(questions));
  if (paths.empty() || !blobs || blobs->size() != paths.size()) co_return false;
  co_return co_await blocking([&] {
    return std::ranges::equal(paths, *blobs, [&](const std::string& path, const std::string& blob) {
      const Change::Version file{.file = call.workspace() / path};
      return blob.ends_with(" missing") || blob_id(file.read(), blob.size()) == blob;
    });
  });
}

}  // namespace

Task<Findings> lost_stashes(const ApplyContext& call) {
  Findings findings;
  for (const Change& change : call.changes()) {
    if (!change.path().ends_with("/logs/refs/stash") || !change.generated_folder().empty())
      continue;
    const auto git = split_git_path(change.path());
    // The loss of a whole repository is judged with its history.
    const Change* head = git ? change_to(call, fmt::format("{}/HEAD", git->folder)) : nullptr;
    if (!git || (head && !head->after().exists())) continue;
    std::optional<Repository> repository;
    const Strings dropped = co_await blocking([&] {
      repository = Repository::with_folder(call, git->folder);
      return dropped_from(change);
    });
    for (const std::string& commit : dropped) {
      const bool is_kept = repository && co_await is_applied(call, *repository, commit);
      if (is_kept) continue;
      findings.push_back({&stash, "dropped a stash"});
      break;
    }
  }
  co_return findings;
}

}  // namespace tenter::risk
