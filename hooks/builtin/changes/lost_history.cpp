#include <set>

#include <fmt/format.h>

#include <tenter/io/blocking.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/shell/arguments.hpp>
#include <tenter/shell/word.hpp>

#include "changes/references.hpp"
#include "changes/users_edits.hpp"

namespace tenter::risk {
namespace {

using shell::one_of;
using Strings = std::vector<std::string>;

constexpr ChangeRule history{"git-history", "with work that no branch or remote has",
                             "Keep it, or merge or push it first."};
constexpr ChangeRule repository_rule{"delete-repository", "with commits that no remote has",
                                     "Push them or save them with git bundle first."};

/// A branch that no longer leads to `tip`, unless git says otherwise.
struct MovedBranch {
  std::string name;
  std::string tip;
  /// Where it stood before the session moved it; empty if the session made it.
  std::string users_tip;
  /// Empty if it was deleted.
  std::string now;
  bool was_reset = false;
};

/// What a call did in one repository's own folder. Its constructor blocks.
class History {
 public:
  History(const ApplyContext& call, std::string folder) : call_{call}, folder_{std::move(folder)} {
    read_references();
    const Change* head = file("HEAD");
    if (head && !head->after().exists()) {
      if (call.original(*head).existed && !has_moved() && had_own_work())
        findings_.push_back({&repository_rule, "deleted the repository " + folder_});
      return;
    }
    if (loses_objects()) findings_.push_back({&history, "deleted objects in " + folder_});
    find_moved_branches();
    if (!moved_.empty()) repository_ = Repository::with_folder(call, folder_);
  }

  Task<Findings> findings() {
    for (const MovedBranch& branch : moved_) {
      const bool is_lost = repository_ && co_await loses_commits(branch);
      if (!is_lost) continue;
      findings_.push_back(
          {&history, fmt::format("{} the branch {}", branch.now.empty() ? "deleted" : "rewound",
                                 branch.name.substr(branches.size()))});
    }
    co_return findings_;
  }

 private:
  static constexpr std::string_view branches = "refs/heads/";

  [[nodiscard]] const Change* file(std::string_view name) const {
    return change_to(call_, fmt::format("{}/{}", folder_, name));
  }
  [[nodiscard]] std::string text_before(std::string_view name) const {
    const Change* change = file(name);
    return change ? change->before().read() : "";
  }
  [[nodiscard]] std::string text_now(const std::string& name) const {
    return Change::Version{.file = call_.workspace() / folder_ / name}.read();
  }

  /// Those that the call may have changed.
  void read_references() {
    const Change* packed = file("packed-refs");
    if (packed) {
      before_ = packed_references(packed->before().read());
      after_ = packed_references(packed->after().read());
    } else if (!changes_in(call_, folder_ + "/refs").empty()) {
      before_ = after_ = packed_references(text_now("packed-refs"));
    }
    for (const Change& change : changes_in(call_, folder_ + "/refs")) {
      const std::string name = change.path().substr(folder_.size() + 1);
      if (change.before().exists()) before_[name] = trimmed(change.before().read(100));
      if (change.after().exists()) after_[name] = trimmed(change.after().read(100));
    }
  }

  [[nodiscard]] bool has_moved() const {
    const auto objects = changes_in(call_, folder_ + "/objects");
    if (objects.empty()) return true;
    const std::string name = objects.front().path().substr(folder_.size());
    return std::ranges::any_of(call_.changes(), [&](const Change& other) {
      return other.kind() == Change::Kind::added && other.path().ends_with(name);
    });
  }

  [[nodiscard]] bool had_own_work() const {
    References references = before_;
    references["HEAD"] = trimmed(text_before("HEAD"));
    return has_unpushed_work(references, text_before("logs/HEAD"));
  }

  /// Git itself removes only those that it has packed, or that nothing leads to.
  [[nodiscard]] bool loses_objects() const {
    const auto objects = changes_in(call_, folder_ + "/objects");
    const auto runs_git = [](const shell::Command& command) { return command.program == "git"; };
    const auto is_lost = [&](const Change& change) {
      return change.after().size < change.before().size &&
             !one_of(change.path(), "*/info/*|*/tmp_*|*.lock") && call_.original(change).existed;
    };
    const auto is_new_pack = [](const Change& change) {
      return change.after().exists() && change.path().ends_with(".pack");
    };
    const shell::Analysis& analysis = call_.parsed_command();
    const bool is_gits_doing =
        !analysis.commands.empty() &&
        std::ranges::all_of(analysis.commands, [&](const shell::Command& command) {
          return runs_git(command) || command.only_reads;
        });
    return !is_gits_doing && std::ranges::none_of(objects, is_new_pack) &&
           std::ranges::any_of(objects, is_lost);
  }

  /// Whether the call moved the branch by a reset that also takes the files along.
  [[nodiscard]] bool was_reset(const std::string& name) const {
    const auto resets = [](const ReflogEntry& move) { return move.reason.starts_with("reset:"); };
    const auto keeps_files = [](const shell::Command& command) {
      const shell::Arguments args{command.args};
      return command.program == "git" && args.operand(0) == "reset" && !args.has("--hard|--keep");
    };
    return std::ranges::any_of(added_reflog_entries(file("logs/" + name)), resets) &&
           std::ranges::none_of(call_.parsed_command().commands, keeps_files);
  }

  [[nodiscard]] bool changes_working_tree() const {
    return std::ranges::any_of(call_.changes(), [](const Change& change) {
      return !change.ignored() && !split_git_path(change.path());
    });
  }

  void find_moved_branches() {
    for (const auto& [name, commit] : before_) {
      const auto now = after_.find(name);
      if (!name.starts_with(branches) || (now != after_.end() && now->second == commit)) continue;
      // With the files as they were, as after `git reset --soft`, no work is lost.
      if (now != after_.end() && !changes_working_tree()) continue;
      MovedBranch branch{name, commit, commit, now == after_.end() ? "" : now->second,
                         was_reset(name)};
      if (const Change* loose = file(name); loose && loose->before().exists()) {
        const Original original = call_.original(*loose);
        if (!original.existed &&
            !packed_references(text_now("packed-refs") + text_before("packed-refs")).contains(name))
          branch.users_tip.clear();
        if (const std::string text = original.version.read(100); !text.empty())
          branch.users_tip = trimmed(text);
      }
      moved_.push_back(std::move(branch));
    }
  }

  /// False also if git cannot tell.
  Task<bool> has_commits(Strings selection) {
    selection.insert(selection.begin(), {"rev-list", "-1", "--ignore-missing"});
    const auto commits = co_await repository_->ask(std::move(selection));
    co_return commits && !commits->empty();
  }

  /// For `git rev-list`: the commits that only `tip` led to.
  [[nodiscard]] Strings only_behind(const std::string& tip) const {
    Strings lost{tip, "--not"};
    for (const MovedBranch& other : moved_) lost.push_back("--exclude=" + other.name);
    lost.emplace_back("--glob=refs/*");
    for (const auto& [name, commit] : after_) {
      const auto old = before_.find(name);
      if (is_commit_id(commit) && (old == before_.end() || old->second != commit))
        lost.push_back(commit);
    }
    return lost;
  }

  Task<bool> loses_commits(const MovedBranch& branch) {
    if (!is_commit_id(branch.tip) || (!branch.now.empty() && !is_commit_id(branch.now)))
      co_return false;
    // A commit, an amendment and a rebase all bring new commits.
    const Strings gained{branch.now, "--not", branch.tip};
    const bool has_gained = !branch.now.empty() && co_await has_commits(gained);
    if (has_gained && !branch.was_reset) co_return false;
    if (is_commit_id(branch.users_tip)) {
      const Strings replaced{branch.users_tip, "--not", branch.tip};
      // After an earlier rebase, the user's work is in other commits.
      const bool was_rebased = co_await has_commits(replaced);
      const Strings lost = only_behind(was_rebased ? branch.tip : branch.users_tip);
      const bool is_lost = co_await has_commits(lost);
      if (is_lost || branch.users_tip == branch.tip) co_return is_lost;
    }
    co_return co_await holds_users_work(call_, repository_.value(), only_behind(branch.tip));
  }

  const ApplyContext& call_;
  std::string folder_;
  References before_;
  References after_;
  std::vector<MovedBranch> moved_;
  std::optional<Repository> repository_;
  Findings findings_;
};

}  // namespace

Task<Findings> lost_history(const ApplyContext& call) {
  if (!may_have(call,
                [](const Change& change) { return split_git_path(change.path()).has_value(); }))
    co_return Findings{};
  std::vector<History> histories;
  co_await blocking([&] {
    std::set<std::string_view> folders;
    for (const Change& change : call.changes()) {
      const auto git = split_git_path(change.path());
      if (git && change.generated_folder().empty() && !shell::holds(git->folder, ".git/worktrees/"))
        folders.insert(git->folder);
    }
    histories.reserve(folders.size());
    for (const std::string_view folder : folders) histories.emplace_back(call, std::string{folder});
  });
  Findings findings;
  for (History& one : histories)
    std::ranges::move(co_await one.findings(), std::back_inserter(findings));
  co_return findings;
}

}  // namespace tenter::risk
