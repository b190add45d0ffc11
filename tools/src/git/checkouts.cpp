#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>

#include <tenter/io/blocking.hpp>
#include <tenter/io/files.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/shell/arguments.hpp>
#include <tenter/shell/paths.hpp>
#include <tenter/tools/files.hpp>

#include "git/index.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;
using shell::one_of;
using Strings = std::vector<std::string>;

constexpr std::size_t max_commits = 64;
constexpr std::string_view checkouts =
    "checkout|switch|restore|reset|stash|pull|merge|rebase|cherry-pick|revert|bisect|clone|"
    "worktree|submodule";
constexpr std::string_view bookkeeping = "add|commit|fetch|push|branch|tag|status|log|diff|show";

/// How a call's commands use git.
struct GitUse {
  bool checks_out = false;
  /// It could make git's content of a file that it has changed itself.
  bool stores = false;
  /// Nothing else in it can change a file.
  bool only_checks_out = false;
  /// The words that may name a commit from which it takes files.
  Strings sources;

  explicit GitUse(const Invocation& call) {
    const shell::Analysis& analysis = call.parsed_command();
    bool does_more = !analysis.complete || analysis.redirects_blindly() || call.effects().unknown ||
                     std::ranges::any_of(analysis.files, [](const shell::FileUse& use) {
                       return use.by_redirect && use.changes();
                     });
    for (const shell::Command& command : analysis.commands) {
      const shell::Arguments args{command.args};
      const std::string_view subcommand = command.program == "git" ? args.operand(0) : "";
      if (one_of(subcommand, checkouts)) {
        checks_out = true;
        for (const shell::Word& word : command.args)
          sources.push_back(word.text.substr(word.text.starts_with("--source=") ? 9 : 0));
      }
      stores |= one_of(subcommand, "add|commit|stage|rm|mv|am|apply|hash-object|update-index") ||
                (subcommand == "stash" && !one_of(args.operand(1), "pop|apply|list"));
      const bool is_gits =
          !command.altered && (one_of(subcommand, checkouts) || one_of(subcommand, bookkeeping));
      does_more |= !is_gits && !command.only_reads;
    }
    only_checks_out = checks_out && !does_more;
    std::erase_if(sources, [&](const std::string& word) {
      return stores || word.starts_with('-') || shell::holds_any(word, ":\n");
    });
  }
};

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
      before_ = GitIndex{index->before().read(max_index_bytes)};
      after_ = GitIndex{index->after().read(max_index_bytes)};
    }
    // A script can switch branches too.
    const Change* reflog = change_to("logs/HEAD");
    const std::string moves = reflog ? reflog->after().read() : "";
    has_switched_ =
        use_.checks_out || (!moves.empty() && !shell::holds(lines_of(moves).back(), "\tcommit"));
    add_visited(moves.substr(reflog ? std::min(reflog->before().size, moves.size()) : 0));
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
    const std::size_t digits = staged ? staged->blob.size() : 40;
    // Git may have converted line ends. Its own filters are not asked, as they can be any program.
    for (const std::string& form :
         {bytes, boost::algorithm::replace_all_copy(bytes, "\r\n", "\n")}) {
      std::string blob = blob_id(form, digits);
      const GitIndex::Entry* had = before_.find(name);
      if (use_.checks_out && had && had->blob == blob) return explained_.push_back(change.path());
      if ((use_.checks_out || (staged && staged->blob == blob)) && !shell::holds(name, '\n'))
        candidates_.push_back({change.path(), name, std::move(blob)});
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
        struct stat loose{};
        const fs::path file = tree_ / objects->front() / blob.substr(0, 2) / blob.substr(2);
        const bool is_new =
            ::lstat(file.c_str(), &loose) == 0 && nanoseconds_of(loose.st_ctim) >= started;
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

  /// `moves` are the call's lines of the reflog, each of the form `FROM TO …\tREASON`.
  void add_visited(const std::string& moves) {
    if (moves.empty()) commits_.emplace_back("HEAD");
    std::set<std::string_view> seen;
    for (std::string_view line : lines_of(moves)) {
      const std::string_view from = take_field(line, " ");
      const std::string_view to = take_field(line, " ");
      if (seen.insert(from).second) commits_.emplace_back(from);
      if (seen.insert(to).second && !shell::holds(line, "\tcommit")) commits_.emplace_back(to);
    }
  }

  /// A stash keeps untracked files in its third parent.
  void add_stashes(const std::string& old_log) {
    Strings stashes;
    if (old_log.empty() && !use_.stores) stashes.emplace_back("refs/stash");
    for (std::string_view line : lines_of(old_log)) {
      take_field(line, " ");
      stashes.emplace_back(take_field(line, " "));
    }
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
  if (use.only_checks_out) {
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
