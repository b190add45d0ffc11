#include <sys/stat.h>

#include <set>
#include <unordered_set>

#include <fmt/format.h>

#include <tenter/io/blocking.hpp>
#include <tenter/shell/arguments.hpp>
#include <tenter/shell/paths.hpp>
#include <tenter/shell/secrets.hpp>
#include <tenter/tools/guard.hpp>

#include "changes/file_kinds.hpp"
#include "changes/users_edits.hpp"

namespace tenter::risk {
namespace {

namespace fs = std::filesystem;
using shell::one_of;
using Strings = std::vector<std::string>;

constexpr std::uint64_t wal_header_bytes = 32;
constexpr std::size_t max_compared_files = 200;

constexpr ChangeRule secrets{"secrets", "whose values would be lost",
                             "Leave it, add a line with >>, or change one with sed -i."};
constexpr ChangeRule database{"database", "a database of which there is no other copy",
                              "Work on a copy, or on a database for tests."};
constexpr ChangeRule uncommitted{"git-discard", "with edits that are not committed",
                                 "Set them aside with git stash -u first."};
constexpr ChangeRule untracked{"delete-untracked", "which git does not have",
                               "Leave the user's files, or name each one that is to go."};

/// A file of the user's that is lost, unless git has it.
struct Loss {
  const Change* change;
  const ChangeRule* rule;
  /// In its repository.
  std::string name;
  /// The forms in which git may have it.
  std::set<std::string> blobs;
  /// What the user had, if the session has changed it since.
  std::string original;
  /// What looks like an edit is a loss only if git has checked out another version, or has
  /// discarded the user's lines before the edit.
  enum class Condition { none, checked_out, lines_gone } condition = Condition::none;
};

std::string_view verb_for(const Change& change) {
  if (!change.after().exists()) return "deleted";
  return S_ISREG(change.after().mode) && change.after().size == 0 ? "emptied" : "replaced";
}

/// Finds the losses that the disk alone cannot rule out. Its functions block.
class Survey {
 public:
  explicit Survey(const ApplyContext& call) : call_{call}, root_{call.workspace()} {
    for (const shell::FileUse& use : call.file_uses()) {
      if (!use.changes() || shell::holds_any(use.path, shell::mark::all)) continue;
      named_.insert(use.real);
      if (is_edit(use)) edited_.insert(use.real);
    }
    for (const Change& change : call.changes()) {
      // What moves into a build folder goes with that, and nobody would be asked.
      if (change.generated_folder().empty() && !split_git_path(change.path()))
        arrivals_.add(change.after());
    }
  }

  void run() {
    discards_ =
        std::ranges::any_of(call_.parsed_command().commands, [](const shell::Command& command) {
          return command.program == "git" &&
                 one_of(shell::Arguments{command.args}.operand(0), "checkout|restore");
        });
    for (const Change& change : call_.changes()) {
      if (!S_ISREG(change.before().mode) || change.before().size == 0 ||
          split_git_path(change.path()))
        continue;
      if (change.generated_folder().empty() || is_lost_among_output(change)) consider(change);
    }
  }

  /// By working tree, which is empty outside any.
  std::map<fs::path, std::vector<Loss>> losses;
  std::map<fs::path, Repository> repositories;

 private:
  [[nodiscard]] bool is_edit(const shell::FileUse& use) const {
    if (use.command == shell::no_command) return call_.tool() == "patch_file";
    return !use.by_redirect &&
           one_of(call_.parsed_command().commands[use.command].program, "sed|perl");
  }

  /// A build rewrites its files, makes documents, and copies the project's `.env` or database. None
  /// of that is a loss.
  [[nodiscard]] bool is_lost_among_output(const Change& change) const {
    const std::string& path = change.path();
    if (change.after().size > 0 || !is_precious(path, change.generated_folder())) return false;
    if (!holds_secrets(path) && (!is_database(change) || is_disposable(change))) return false;
    const fs::path source =
        (root_ / change.generated_folder()).parent_path() / shell::base_name(path);
    std::error_code missing;
    const Change::Version copied{S_IFREG, file_size(source, missing), source};
    if (call_.original(change).version.has_bytes_of(copied)) return false;
    return std::ranges::none_of(call_.changes(), [&](const Change& other) {
      return other.after().size == change.before().size &&
             other.after().has_bytes_of(change.before());
    });
  }

  void consider(const Change& change) {
    const fs::path file = (root_ / change.path()).lexically_normal();
    const bool has_content = S_ISREG(change.after().mode) && change.after().size > 0;
    const bool is_edited = has_content && edited_.contains(file);
    if (holds_secrets(file.native()) &&
        !one_of(file.native(), "*.bak|*.backup|*.old|*.orig|*.tmp") &&
        !is_plain_text(file.native(), change.before().read(65'536))) {
      if (!has_content || (loses_values(change) && (!is_edited || only_removes(change))))
        add(change, file, secrets);
    } else if (is_database(change) && !is_disposable(change)) {
      if (!has_content || loses_rows(change)) add(change, file, database);
    } else if (!has_content && is_unmerged_log(change)) {
      add(change, file, database);
    } else if (!change.ignored() || (!has_content && is_document(change.path()))) {
      consider_work(change, file, has_content, is_edited);
    }
  }

  /// SQLite removes its write-ahead log only once it has written those rows to the database.
  [[nodiscard]] bool is_unmerged_log(const Change& change) const {
    const std::string& path = change.path();
    return path.ends_with("-wal") && change.before().size > wal_header_bytes &&
           !change_to(call_, path.substr(0, path.size() - 4)) &&
           call_.original(change).blob.empty();
  }

  void consider_work(const Change& change, const fs::path& file, bool has_content, bool is_edited) {
    const bool is_file_tool = !call_.effects().writes.empty();
    // The model has read it, so what it writes is an edit of that.
    if (is_file_tool && has_content && was_seen_by_session(call_, file)) return;
    const bool is_lost = !has_content || (!is_edited && loses_text(change));
    if (!is_lost && is_file_tool) return;
    const Repository* repository = repository_of(file);
    const std::string name = repository ? file.lexically_relative(repository->tree()) : "";
    const GitIndex::Entry* tracked = repository ? repository->index_before().find(name) : nullptr;
    if (!tracked) {
      if (is_lost && !is_disposable(change) && !is_named(file, repository))
        add(change, file, untracked);
      return;
    }
    if (is_lost) return add(change, file, uncommitted);
    const GitIndex::Entry* staged = repository->index_after().find(name);
    using enum Loss::Condition;
    if (staged && blobs_of(change.after(), staged).contains(staged->blob) && !is_edited) {
      add(change, file, uncommitted, staged->blob != tracked->blob ? checked_out : none);
    } else if (discards_ || repository->was_reset()) {
      add(change, file, uncommitted, lines_gone);
    }
  }

  /// To name a folder of which git has nothing is to name what it holds.
  [[nodiscard]] bool is_named(const fs::path& file, const Repository* repository) const {
    for (fs::path path = file; path != root_ && path.has_relative_path();
         path = path.parent_path()) {
      if (!named_.contains(path)) continue;
      return !repository || path == file ||
             (path.native().size() > repository->tree().native().size() &&
              !repository->index_before().tracks_in(
                  path.lexically_relative(repository->tree()).native()));
    }
    return false;
  }

  void add(const Change& change, const fs::path& file, const ChangeRule& rule,
           Loss::Condition condition = Loss::Condition::none) {
    if (arrivals_.has_bytes_of(change.before())) return;
    const Original original = call_.original(change);
    if (!original.existed) return;
    Loss loss{&change, &rule, {}, {}, original.blob, condition};
    const Repository* repository = repository_of(file);
    if (repository) {
      loss.name = file.lexically_relative(repository->tree());
      const GitIndex::Entry* tracked = repository->index_before().find(loss.name);
      const GitIndex::Entry* staged = repository->index_after().find(loss.name);
      loss.blobs = blobs_of(change.before(), tracked);
      // If it is only staged, the repository has it and may be about to forget it.
      if (tracked && tracked->blob == loss.original)
        loss.blobs.insert(std::exchange(loss.original, {}));
      if (staged && loss.blobs.contains(staged->blob)) return;
    }
    losses[repository ? repository->tree() : ""].push_back(std::move(loss));
  }

  const Repository* repository_of(const fs::path& file) {
    const auto [known, is_new] = trees_.try_emplace(file.parent_path());
    if (is_new) known->second = working_tree_of(file.parent_path());
    const fs::path& tree = known->second;
    return tree.empty() ? nullptr : &repositories.try_emplace(tree, call_, tree).first->second;
  }

  const ApplyContext& call_;
  fs::path root_;
  std::set<fs::path> named_;
  std::set<fs::path> edited_;
  bool discards_ = false;
  VersionSet arrivals_;
  std::map<fs::path, fs::path> trees_;
};

/// Leaves the losses for which git's answer to `question` is none of their blobs.
Task<> drop_if_git_has(const Repository& repository, std::vector<Loss>& losses,
                       std::function<std::string(const Loss&)> question) {
  std::string questions;
  for (const Loss& loss : losses)
    questions += (shell::holds(loss.name, '\n') ? "" : question(loss)) + '\n';
  if (losses.empty()) co_return;
  const auto answers = co_await repository.ids_of(std::move(questions));
  if (!answers || answers->size() != losses.size()) co_return;
  std::vector<Loss> left;
  for (std::size_t i = 0; i < losses.size(); ++i) {
    const std::string& blob = (*answers)[i];
    if (!losses[i].blobs.contains(blob) && blob != losses[i].original)
      left.push_back(std::move(losses[i]));
  }
  losses = std::move(left);
}

Task<> drop_what_git_has(const Repository& repository, std::vector<Loss>& losses) {
  Strings commits{"HEAD"};
  for (const std::string& commit : repository.commits_visited()) commits.push_back(commit);
  commits.emplace_back("refs/stash");
  for (const std::string& commit : commits) {
    co_await drop_if_git_has(repository, losses, [&](const Loss& loss) {
      // A stash keeps untracked files in its third parent.
      const bool is_tracked = repository.index_before().find(loss.name) != nullptr;
      return fmt::format("{}{}:{}", commit, is_tracked ? "" : "^3", loss.name);
    });
    if (std::ranges::all_of(
            losses, [&](const Loss& loss) { return repository.index_before().find(loss.name); }))
      continue;
    co_await drop_if_git_has(repository, losses,
                             [&](const Loss& loss) { return commit + ':' + loss.name; });
  }
  if (std::ranges::all_of(losses, [](const Loss& loss) { return loss.original.empty(); }))
    co_return;
  // Under another name or on another branch. An object that nothing leads to does not count.
  const Strings recent{"rev-list", "--objects",  "--no-object-names",  "--max-count=50",
                       "HEAD",     "--branches", "--glob=refs/stas[h]"};
  const auto objects = co_await repository.ask(recent);
  if (!objects) co_return;
  co_await blocking([&] {
    const std::unordered_set<std::string_view> known{objects->begin(), objects->end()};
    std::erase_if(losses, [&](const Loss& loss) { return known.contains(loss.original); });
  });
}

Task<> drop_mere_edits(const ApplyContext& call, const Repository& repository,
                       std::vector<Loss>& losses) {
  std::vector<const Change*> doubtful;
  for (const Loss& loss : losses) {
    if (loss.condition == Loss::Condition::checked_out) doubtful.push_back(loss.change);
  }
  const Strings gits = co_await checked_out(call, call.changes(), doubtful, call.started());
  std::size_t compared = 0;
  for (Loss& loss : std::exchange(losses, {})) {
    bool is_lost = loss.condition == Loss::Condition::none ||
                   std::ranges::binary_search(gits, loss.change->path());
    if (loss.condition == Loss::Condition::lines_gone) {
      const std::string& staged = repository.index_before().find(loss.name)->blob;
      is_lost = ++compared > max_compared_files;
      if (!is_lost) is_lost = co_await loses_added_lines(call, repository, *loss.change, staged);
    }
    if (is_lost) losses.push_back(std::move(loss));
  }
}

}  // namespace

Task<Findings> lost_files(const ApplyContext& call) {
  std::optional<Survey> survey;
  co_await blocking([&] { survey.emplace(call).run(); });
  Findings findings;
  for (auto& [tree, losses] : survey->losses) {
    if (!tree.empty()) {
      co_await drop_what_git_has(survey->repositories.at(tree), losses);
      co_await drop_mere_edits(call, survey->repositories.at(tree), losses);
    }
    for (const Loss& loss : losses) {
      findings.push_back(
          {loss.rule, fmt::format("{} {}", verb_for(*loss.change), loss.change->path())});
    }
  }
  co_return findings;
}

}  // namespace tenter::risk
