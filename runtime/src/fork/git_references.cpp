#include "fork/git_references.hpp"

#include <algorithm>
#include <charconv>
#include <set>

#include <fmt/format.h>

#include <tenter/io/strings.hpp>
#include <tenter/shell/paths.hpp>
#include <tenter/shell/word.hpp>
#include <tenter/tools/git.hpp>

namespace tenter {
namespace {

constexpr std::int64_t nanoseconds_per_second = 1'000'000'000;
/// What a merge, a rebase or the like leaves while it is under way.
constexpr std::string_view operation_files =
    "*_HEAD|MERGE_*|AUTO_MERGE|SQUASH_MSG|BISECT_*|rebase-merge|rebase-apply|sequencer";
constexpr std::string_view checkout = "checkout: moving from ";

bool is_checkout(const ReflogEntry& entry) {
  return entry.reason.starts_with(checkout);
}

bool is_commit(std::string_view id) {
  return (id.size() == 40 || id.size() == 64) &&
         id.find_first_not_of("0123456789abcdef") == std::string_view::npos &&
         id.find_first_not_of('0') != std::string_view::npos;
}

/// Of a reflog's line: `FROM TO NAME <EMAIL> SECONDS ZONE`, a tab, and the reason.
std::int64_t seconds_of(std::string_view line) {
  take_field(line, ">");
  line = trimmed(line);
  std::int64_t seconds = 0;
  std::from_chars(line.data(), line.data() + line.size(), seconds);
  return seconds;
}

/// A reflog, split at a time.
struct Reflog {
  /// Of the last entry before it.
  std::string commit;
  std::int64_t seconds = 0;
  std::vector<ReflogEntry> later;
};

class Rewinder {
 public:
  Rewinder(TreeCopy& tree, const std::string& folder, std::int64_t time)
      : tree_{tree}, folder_{folder + '/'}, time_{time} {}

  Head run() && {
    const Reflog head = cut_log("HEAD");
    for (const std::string& log : tree_.paths_inside(folder_ + "logs/refs")) {
      const std::string name = log.substr(folder_.size() + std::string_view{"logs/"}.size());
      if (const Reflog cut = cut_log(name); !cut.later.empty()) set(name, cut.later.front().from);
    }
    for (const std::string& tag : tree_.paths_inside(folder_ + "refs/tags")) {
      if (S_ISREG(tree_.at(tag).mode) && is_later(tag)) tree_.remove(tag);
    }
    if (!head.later.empty()) restore_head(head.later);
    drop_packed_references();
    drop_operations();

    Head then{head.commit, head.seconds * nanoseconds_per_second, !head.later.empty()};
    if (then.has_moved) then.commit = head.later.front().from;
    if (!is_commit(then.commit)) then.commit.clear();
    return then;
  }

 private:
  [[nodiscard]] bool is_later(const std::string& path) const {
    return tree_.at(path).modified > time_;
  }

  [[nodiscard]] bool is_new_branch(std::string_view name) const {
    return tree_.at(fmt::format("{}logs/{}", folder_, name)).born > time_;
  }

  /// A reflog counts whole seconds, so within that of `time_` the files' own times decide. `rest`
  /// starts with the entry in question.
  [[nodiscard]] bool is_later(std::string_view name, std::span<const ReflogEntry> rest,
                              std::int64_t seconds) const {
    if (const std::int64_t own = time_ / nanoseconds_per_second; seconds != own)
      return seconds > own;
    const auto& [from, to, reason] = rest.front();
    if (!is_commit(to)) return rest.size() == 1;
    const std::string object = fmt::format("{}objects/{:.2}/{}", folder_, to, to.substr(2));
    if (reason.starts_with("commit") && tree_.at(object).mode != 0) return is_later(object);
    if (rest.size() == 1 || is_later(object)) return true;
    if (!is_checkout(rest.front())) return !is_commit(from) && is_new_branch(name);
    return is_new_branch("refs/heads/" + reason.substr(reason.rfind(' ') + 1)) ||
           (is_later(folder_ + "HEAD") && std::ranges::none_of(rest.subspan(1), is_checkout));
  }

  Reflog cut_log(const std::string& name) {
    const std::string path = folder_ + "logs/" + name;
    if (name != "HEAD" && !is_later(path)) return {};
    const std::string text = tree_.read(path);
    const std::vector<ReflogEntry> entries = reflog_entries(text);
    std::span rest{entries};
    Reflog log;
    std::string kept;
    for (const std::string_view line : lines_of(text)) {
      const std::int64_t seconds = seconds_of(line);
      if (is_later(path) && is_later(name, rest, seconds)) break;
      log.commit = rest.front().to;
      log.seconds = std::clamp<std::int64_t>(seconds, 0, time_ / nanoseconds_per_second);
      (kept += line) += '\n';
      rest = rest.subspan(1);
    }
    log.later.assign(rest.begin(), rest.end());
    if (log.later.empty()) return log;
    if (kept.empty()) {
      tree_.remove(path);
    } else {
      tree_.write(path, kept);
    }
    return log;
  }

  /// Removes it, for an id of zeros.
  void set(const std::string& name, const std::string& commit) {
    if (!is_commit(commit)) {
      tree_.remove(folder_ + name);
      removed_.insert(name);
    } else if (!tree_.read(folder_ + name).starts_with("ref: ")) {
      tree_.write(folder_ + name, commit + '\n');
    }
  }

  /// Empty if none was checked out.
  [[nodiscard]] std::string branch_before(std::span<const ReflogEntry> later) const {
    for (const ReflogEntry& entry : later) {
      if (!is_checkout(entry)) continue;
      std::string_view rest = std::string_view{entry.reason}.substr(checkout.size());
      const std::string_view left = take_field(rest, " ");
      return is_commit(left) ? "" : fmt::format("refs/heads/{}", left);
    }
    for (const char* file : {"rebase-merge/head-name", "rebase-apply/head-name", "HEAD"}) {
      const std::string text = tree_.read(folder_ + file);
      if (const auto start = text.find("refs/heads/"); start != std::string::npos)
        return std::string{trimmed(text.substr(start))};
    }
    return {};
  }

  void restore_head(std::span<const ReflogEntry> later) {
    const std::string& commit = later.front().from;
    const std::string branch = branch_before(later);
    if (branch.empty() && !is_commit(commit)) return;
    tree_.write(folder_ + "HEAD", (branch.empty() ? commit : "ref: " + branch) + '\n');
    // It may have been deleted since, and its reflog with it.
    if (!branch.empty()) set(branch, commit);
  }

  void drop_packed_references() {
    const std::string text = removed_.empty() ? "" : tree_.read(folder_ + "packed-refs");
    std::string kept;
    for (const std::string_view line : lines_of(text)) {
      if (!removed_.contains(line.substr(line.find(' ') + 1))) (kept += line) += '\n';
    }
    if (kept.size() < text.size()) tree_.write(folder_ + "packed-refs", kept);
  }

  void drop_operations() {
    std::vector<std::string> later;
    for (const auto& [path, entry] : tree_.inside(std::string{parent_of(folder_)})) {
      const std::string_view name = std::string_view{path}.substr(folder_.size());
      const std::int64_t began = S_ISDIR(entry.mode) ? entry.born : entry.modified;
      if (began > time_ && parent_of(name).empty() && shell::one_of(name, operation_files))
        later.push_back(path);
    }
    for (const std::string& path : later) tree_.remove(path);
  }

  TreeCopy& tree_;
  /// With a slash at its end.
  std::string folder_;
  std::int64_t time_;
  std::set<std::string, std::less<>> removed_;
};

}  // namespace

Head rewind_references(TreeCopy& tree, const std::string& folder, std::int64_t time) {
  return Rewinder{tree, folder, time}.run();
}

}  // namespace tenter
