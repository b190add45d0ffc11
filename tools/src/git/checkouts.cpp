#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include <fmt/format.h>

#include <tenter/io/blocking.hpp>
#include <tenter/io/files.hpp>
#include <tenter/shell/paths.hpp>
#include <tenter/tools/files.hpp>

#include "git/git_use.hpp"
#include "git/index.hpp"
#include "posix/regular_file.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;
using Strings = std::vector<std::string>;

constexpr std::size_t max_commits = 64;

/// By its birth where the disk keeps that, since linking it into the snapshots moves its ctime.
bool was_made_since(const fs::path& file, std::int64_t time) {
  if (const auto birth = birth_time_of(file)) return *birth >= time;
  struct stat status{};
  return ::lstat(file.c_str(), &status) == 0 && nanoseconds_of(status.st_ctim) >= time;
}

/// The changes to one working tree's files, held against what the call did in its repository.
class Checkout {
 public:
  /// Blocks.
  Checkout(const fs::path& root, fs::path tree, std::span<const Change> all, GitUse use)
      : root_{root}, tree_{std::move(tree)}, use_{std::move(use)}, commits_{use_.sources} {
    const fs::path folder = git_folder_of(tree_).lexically_relative(root);
    const auto change_to = [&](const char* name) {
      const auto found = std::ranges::find(all, (folder / name).native(), &Change::path);
      return found == all.end() ? nullptr : &*found;
    };
    if (const Change* index = change_to("index")) {
      before_ = GitIndex::in(index->before());
      after_ = GitIndex::in(index->after());
    }
    // A script can switch branches too.
    const std::vector<ReflogEntry> moves = added_reflog_entries(change_to("logs/HEAD"));
    has_switched_ =
        use_.checks_out || (!moves.empty() && !moves.back().reason.starts_with("commit"));
    add_visited(moves);
    const Change* stashes = change_to("logs/refs/stash");
    add_stashes(stashes ? stashes->before().read() : "");
    commits_.resize(std::min(commits_.size(), max_commits));
    if (!change_to("index") && use_.checks_out) before_ = after_ = GitIndex::of(tree_);
  }

  /// Blocks.
  void consider(const Change& change) {
    const std::string name = (root_ / change.path()).lexically_normal().lexically_relative(tree_);
    const Change::Version& now = change.after();
    const GitIndex::Entry* staged = after_.find(name);
    if (!now.exists()) {
      if (before_.find(name) && !staged && has_switched_ && !use_.stores)
        explained_.push_back(change.path());
      return;
    }
    // A new mode alone leaves the content git's.
    if (now.size > max_edited_file_bytes || (!use_.checks_out && now.has_bytes_of(change.before())))
      return;
    const std::string bytes = now.file.empty() ? now.target : now.read();
    for (const std::string& blob : blobs_of(bytes, staged ? staged->blob.size() : 40)) {
      const GitIndex::Entry* had = before_.find(name);
      if (use_.checks_out && had && had->blob == blob) return explained_.push_back(change.path());
      if ((use_.checks_out || (staged && staged->blob == blob)) && !shell::holds(name, '\n'))
        candidates_.push_back({change.path(), name, blob});
    }
  }

  Task<Strings> explained(std::int64_t started) {
    // Under its own name, or a copy of any file that git knows would pass.
    std::string questions;
    for (const Candidate& file : candidates_) {
      for (const std::string& commit : commits_)
        questions += fmt::format("{}:{}\n", commit, file.name);
    }
    if (questions.empty()) co_return explained_;
    const Strings look_up{"cat-file", "--batch-check=%(objectname)"};
    const auto known = co_await ask_git(tree_, look_up, questions);
    const Strings locate{"rev-parse", "--git-path", "objects"};
    const auto objects = co_await ask_git(tree_, locate);
    if (!known || known->size() != candidates_.size() * commits_.size() || !objects ||
        objects->empty())
      co_return explained_;
    co_await blocking([&] {
      for (std::size_t i = 0; i < candidates_.size(); ++i) {
        const std::string& blob = candidates_[i].blob;
        const auto answers = std::span{*known}.subspan(i * commits_.size(), commits_.size());
        // Without an overlay, the repository has the call's own objects too.
        const bool is_new =
            was_made_since(tree_ / objects->front() / blob.substr(0, 2) / blob.substr(2), started);
        if (std::ranges::count(answers, blob) > 0 && (!is_new || (use_.checks_out && !use_.stores)))
          explained_.push_back(candidates_[i].path);
      }
    });
    co_return explained_;
  }

 private:
  struct Candidate {
    std::string path;
    /// In its repository.
    std::string name;
    std::string blob;
  };

  void add_visited(std::span<const ReflogEntry> moves) {
    if (moves.empty()) commits_.emplace_back("HEAD");
    std::set<std::string_view> seen;
    for (const auto& [from, to, reason] : moves) {
      if (seen.insert(from).second) commits_.push_back(from);
      if (seen.insert(to).second && !reason.starts_with("commit")) commits_.push_back(to);
    }
  }

  /// A stash keeps untracked files in its third parent.
  void add_stashes(const std::string& old_log) {
    Strings stashes;
    if (old_log.empty() && !use_.stores) stashes.emplace_back("refs/stash");
    for (const ReflogEntry& entry : reflog_entries(old_log)) stashes.push_back(entry.to);
    for (const std::string& stash : stashes | std::views::reverse)
      commits_.insert(commits_.end(), {stash, stash + "^3"});
  }

  fs::path root_;
  fs::path tree_;
  GitUse use_;
  /// Those that the repository had, and that git may have taken files from.
  Strings commits_;
  /// Empty unless the call changed the index, or checks files out.
  GitIndex before_;
  GitIndex after_;
  bool has_switched_ = false;
  std::vector<Candidate> candidates_;
  Strings explained_;
};

}  // namespace

Task<Strings> checked_out(Invocation call, std::span<const Change> all,
                          std::vector<const Change*> suspects, std::int64_t started) {
  std::erase_if(suspects, [](const Change* change) { return split_git_path(change->path()); });
  Strings explained;
  const GitUse use{call};
  if (use.checks_out && use.is_only_git) {
    std::ranges::transform(suspects, std::back_inserter(explained), &Change::path);
  } else if (!suspects.empty() && call.effects().writes.empty()) {
    std::map<fs::path, Checkout> by_tree;
    co_await blocking([&] {
      const fs::path root = call.workspace();
      for (const Change* change : suspects) {
        const fs::path tree = working_tree_of((root / change->path()).lexically_normal());
        if (tree.empty()) continue;
        by_tree.try_emplace(tree, root, tree, all, use).first->second.consider(*change);
      }
    });
    for (auto& [tree, checkout] : by_tree)
      std::ranges::move(co_await checkout.explained(started), std::back_inserter(explained));
  }
  std::ranges::sort(explained);
  co_return explained;
}

}  // namespace tenter
