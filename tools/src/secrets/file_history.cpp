#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <mutex>

#include <fmt/format.h>

#include <tenter/io/files.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>
#include <tenter/shell/analysis.hpp>
#include <tenter/shell/paths.hpp>
#include <tenter/tools/file_redaction.hpp>
#include <tenter/tools/git.hpp>

#include "async/blocking.hpp"
#include "log/log.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;
using Strings = std::vector<std::string>;

/// For all workspaces together. To forget one costs its next command two runs of git.
constexpr std::size_t max_remembered_bytes = std::size_t{128} << 20U;
constexpr std::size_t max_blob_bytes = std::size_t{256} << 10U;
constexpr std::size_t max_learned_bytes = std::size_t{2} << 20U;
/// Each failed attempt can hold a command up until git's deadline.
constexpr int max_update_attempts = 3;

bool may_run_git(const Invocation& call) {
  const shell::Analysis& analysis = call.parsed_command();
  return call.effects().unknown || !analysis.only_reads() ||
         std::ranges::count(analysis.commands, "git", &shell::Command::program) > 0;
}

/// Empty if there is none, or if it is not the tenant's own. Blocks.
fs::path tree_for(const Invocation& call) {
  const fs::path workspace = call.workspace();
  const fs::path tree = working_tree_of(workspace);
  const auto& directory = call.effects().directory;
  if (tree.empty() || !directory || !directory->fenced) return fs::path{tree};
  std::error_code missing;
  const fs::path git = canonical(git_folder_of(tree), missing);
  return shell::is_within(git.native(), workspace.native()) ? tree : fs::path{};
}

/// The times of the files that git writes when it takes in a new version. Blocks.
std::vector<std::int64_t> times_in(const fs::path& tree) {
  const fs::path git = git_folder_of(tree);
  std::vector<std::int64_t> times;
  for (const char* name : {"logs/HEAD", "logs/refs/stash", "FETCH_HEAD"}) {
    struct stat status{};
    ::stat((git / name).c_str(), &status);
    times.push_back(nanoseconds_of(status.st_ctim));
  }
  return times;
}

/// What has been read of one repository.
struct Learned {
  std::vector<std::int64_t> times;
  std::set<std::string> commits;
  std::set<std::string> blobs;
  std::size_t bytes = 0;
  Strings lines;
  FileRedactor redactor;
  int failed_updates = 0;

  /// Roughly. The redactor has the lines again.
  [[nodiscard]] std::size_t memory() const {
    return 2'048 + (128 * (commits.size() + blobs.size() + lines.size())) + (2 * bytes);
  }
};

/// Brings a `Learned` up to date.
class Update {
 public:
  Update(Learned& learned, fs::path tree, std::function<bool(const std::string&)> is_picked)
      : learned_{learned}, tree_{std::move(tree)}, is_picked_{std::move(is_picked)} {}

  /// Gives whether there are new lines.
  Task<bool> run() {
    co_await find_blobs();
    if (blobs_.empty()) co_return false;
    const Strings measure{"cat-file", "--batch-check=%(objectsize) %(objectname)"};
    std::string wanted;
    for (const std::string& answer : co_await ask(measure, blobs_)) {
      const std::size_t size = std::strtoull(answer.c_str(), nullptr, 10);
      if (answer.ends_with("missing") || size > max_blob_bytes ||
          learned_.bytes + size > max_learned_bytes)
        continue;
      learned_.bytes += size;
      wanted += answer.substr(answer.find(' ') + 1) + '\n';
    }
    // Only a space, so that no blob's name is taken for its content.
    const Strings print{"cat-file", "--batch= "};
    Strings more = co_await ask(print, wanted);
    co_await computing([&] {
      Strings& lines = learned_.lines;
      std::erase_if(more, [](const std::string& line) { return shell::holds(line, '\0'); });
      std::ranges::move(more, std::back_inserter(lines));
      std::ranges::sort(lines);
      lines.erase(std::ranges::unique(lines).begin(), lines.end());
    });
    co_return true;
  }

  /// Whether a run of git failed, so that something which is marked as read is not.
  [[nodiscard]] bool has_failed() const { return has_failed_; }

 private:
  [[nodiscard]] Task<Strings> ask(Strings arguments, std::string input) {
    if (input.empty()) co_return Strings{};
    auto answer = co_await ask_git(tree_, std::move(arguments), std::move(input));
    has_failed_ |= !answer;
    co_return std::move(answer).value_or(Strings{});
  }

  Task<> find_blobs() {
    const Strings list{"rev-list", "--all", fmt::format("-{}", FileHistory::max_commits)};
    auto listed = co_await ask_git(tree_, list);
    has_failed_ |= !listed;
    const Strings commits = std::move(listed).value_or(Strings{});
    std::string unread;
    for (const std::string& commit : commits) {
      if (!learned_.commits.contains(commit)) unread += commit + '\n';
    }
    // It has what no recent commit has changed. Later versions come with their commits.
    const bool reads_index = learned_.commits.empty();
    learned_.commits = {commits.begin(), commits.end()};
    const Strings compare{"diff-tree", "--stdin", "-r", "-z", "--no-commit-id"};
    const Strings fields = co_await ask(compare, unread);
    co_await slow_blocking([&] {
      const GitIndex index = reads_index ? GitIndex::of(tree_) : GitIndex{};
      for (const GitIndex::Entry& entry : index.entries()) consider(entry.path, entry.blob);
      // In pairs: `:MODE MODE BLOB BLOB STATUS`, and the name.
      for (std::size_t i = 0; i + 1 < fields.size(); i += 2) {
        std::string_view line = fields[i];
        const std::array modes{take_field(line, " "), take_field(line, " ")};
        for (const std::string_view mode : modes) {
          const std::string blob{take_field(line, " ")};
          if (shell::one_of(mode, "100*|:100*")) consider(fields[i + 1], blob);
        }
      }
    });
  }

  void consider(const std::string& name, const std::string& blob) {
    if (is_picked_(name) && learned_.blobs.insert(blob).second) blobs_ += blob + '\n';
  }

  Learned& learned_;
  fs::path tree_;
  std::function<bool(const std::string&)> is_picked_;
  /// Those that are new, one on each line.
  std::string blobs_;
  bool has_failed_ = false;
};

}  // namespace

struct FileHistory::Memory {
  FileRedactor::Part part;
  FilePicker picks;
  std::mutex mutex;
  std::map<fs::path, std::shared_ptr<const Learned>> by_workspace;
  std::size_t bytes = 0;

  std::shared_ptr<const Learned> of(const fs::path& workspace) {
    const std::scoped_lock lock{mutex};
    const auto found = by_workspace.find(workspace);
    if (found != by_workspace.end()) return found->second;
    return std::make_shared<const Learned>(Learned{.redactor = FileRedactor{part}});
  }

  void keep(const fs::path& workspace, Learned learned) {
    auto kept = std::make_shared<const Learned>(std::move(learned));
    const std::scoped_lock lock{mutex};
    if (const auto older = by_workspace.extract(workspace)) bytes -= older.mapped()->memory();
    if (bytes > max_remembered_bytes) {
      by_workspace.clear();
      bytes = 0;
    }
    bytes += kept->memory();
    by_workspace.emplace(workspace, std::move(kept));
  }
};

FileHistory::FileHistory(FileRedactor::Part part, FilePicker picks)
    : memory_{std::make_shared<Memory>(part, std::move(picks))} {}

Task<FileRedactor> FileHistory::redactor_for(Invocation call) const {
  const fs::path workspace = call.workspace();
  const std::shared_ptr<const Learned> known = memory_->of(workspace);
  if (!may_run_git(call)) co_return known->redactor;
  fs::path tree;
  std::optional<Learned> next;
  co_await blocking([&] {
    tree = tree_for(call);
    if (tree.empty()) return;
    if (auto times = times_in(tree); times != known->times)
      next.emplace(*known).times = std::move(times);
  });
  if (!next) co_return known->redactor;

  Learned& learned = *next;
  Update update{learned, tree,
                [&](const std::string& name) { return memory_->picks(tree / name, workspace); }};
  const bool has_new_lines = co_await update.run();
  const bool tries_again = update.has_failed() && known->failed_updates + 1 < max_update_attempts;
  if (update.has_failed() && !tries_again) {
    log_warning(
        "git could not read the history of {}, so old versions of its private files may "
        "go unredacted; check that `git log` works there",
        printable_line(tree.native()));
  }
  co_await computing([&] {
    if (has_new_lines) learned.redactor = FileRedactor{memory_->part, learned.lines};
    Learned kept = tries_again ? *known : learned;
    kept.failed_updates = tries_again ? known->failed_updates + 1 : 0;
    memory_->keep(workspace, std::move(kept));
  });
  co_return learned.redactor;
}

}  // namespace tenter
