#include "risk/discarded_work.hpp"

#include <sys/stat.h>

#include <tenter/io/blocking.hpp>
#include <tenter/io/files.hpp>
#include <tenter/shell/paths.hpp>
#include <tenter/tools/git.hpp>
#include <tenter/tools/guard.hpp>

namespace tenter::risk {
namespace {

namespace fs = std::filesystem;
using Strings = std::vector<std::string>;

/// `git status` would tell, but it runs the filters that the repository names. Blocks.
bool has_edits(const fs::path& tree, const Strings& tracked) {
  const GitIndex index = GitIndex::of(tree);
  return std::ranges::any_of(tracked, [&](const std::string& name) {
    const GitIndex::Entry* entry = index.find(name);
    const std::string file = tree / name;
    struct stat status{};
    if (::lstat(file.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return false;
    if (!entry || !entry->has_size(status.st_size)) return true;
    return nanoseconds_of(status.st_mtim) != entry->modified &&
           blob_id(Change::Version{.file = file}.read(), entry->blob.size()) != entry->blob;
  });
}

/// One command in one working tree.
class DiscardedWork {
 public:
  DiscardedWork(const Invocation& call, const Command& command, fs::path tree)
      : call_{call},
        command_{command},
        args_{std::span{command.args}.subspan(1), "-b|-B|-c|-C|-e|--exclude|-s|--source"},
        tree_{std::move(tree)} {}

  Task<bool> is_empty() {
    const std::string& subcommand = command_.args.front().text;
    if (subcommand == "branch") co_return co_await branches_are_merged();
    if (subcommand == "clean")
      co_return co_await has_nothing_untracked(paths(), !args_.has("-x|-X"));
    if (!one_of(subcommand, "reset|checkout|switch|restore|rm") ||
        args_.has("-B|-C|--pathspec-from-file"))
      co_return false;
    if (subcommand == "reset" && !args_.operands().empty()) {
      const bool keeps_commits = co_await head_is_elsewhere();
      if (!keeps_commits) co_return false;
    }
    const bool takes_paths =
        one_of(subcommand, "restore|rm") || (subcommand == "checkout" && !args_.has("-f|--force"));
    const Strings scope = takes_paths ? paths() : Strings{};
    const bool is_clean = co_await has_no_edits(scope);
    // Another commit's version would overwrite an untracked file of that name.
    const bool may_overwrite =
        takes_paths && (args_.operands().size() > 1 || args_.has("-s|--source"));
    if (!is_clean || !may_overwrite) co_return is_clean;
    co_return co_await has_nothing_untracked(scope, true);
  }

 private:
  /// A branch among them matches no file.
  [[nodiscard]] Strings paths() const {
    Strings all;
    for (const Word& operand : args_.operands()) all.push_back(shell::as_written(operand.text));
    if (all.empty()) all.emplace_back(".");
    for (std::string& path : all)
      path = fs::path{shell::absolute_path(command_.directory, path)}.lexically_relative(tree_);
    return all;
  }

  Task<std::optional<Strings>> ask(Strings arguments, const Strings& more) const {
    arguments.insert(arguments.end(), more.begin(), more.end());
    return ask_git(tree_, std::move(arguments));
  }

  Task<bool> has_no_edits(Strings scope) const {
    const Strings list_staged{"diff-index", "--cached", "--name-only", "-z", "HEAD", "--"};
    const auto staged = co_await ask(list_staged, scope);
    if (!staged || !staged->empty()) co_return false;
    const Strings list_tracked{"ls-files", "-z", "--"};
    const auto tracked = co_await ask(list_tracked, scope);
    if (!tracked) co_return false;
    co_return !co_await blocking([&] { return has_edits(tree_, *tracked); });
  }

  Task<bool> has_nothing_untracked(Strings scope, bool spares_ignored) const {
    Strings list{"ls-files", "-z", "--others", "--"};
    if (spares_ignored) list.insert(list.begin() + 1, "--exclude-standard");
    const auto files = co_await ask(list, scope);
    if (!files) co_return false;
    co_return co_await blocking([&] {
      return std::ranges::all_of(*files, [&](const std::string& name) {
        return was_created_by_session(call_, tree_ / name);
      });
    });
  }

  Task<bool> has_no_commits(Strings selection) const {
    const Strings list{"rev-list", "-1"};
    const auto commits = co_await ask(list, selection);
    co_return commits && commits->empty();
  }

  [[nodiscard]] Task<bool> head_is_elsewhere() const {
    return has_no_commits({"HEAD", "--not", "--remotes", "--tags", "--end-of-options",
                           args_.operands().front().text});
  }

  [[nodiscard]] Task<bool> branches_are_merged() const {
    Strings selection;
    for (const Word& name : args_.operands()) selection.push_back("refs/heads/" + name.text);
    selection.emplace_back("--not");
    for (const Word& name : args_.operands())
      selection.push_back("--exclude=refs/heads/" + name.text);
    selection.emplace_back("--glob=refs/*");
    return has_no_commits(std::move(selection));
  }

  const Invocation& call_;
  const Command& command_;
  Arguments args_;
  fs::path tree_;
};

}  // namespace

Task<bool> has_nothing_to_lose(const Invocation& call, const Command& command) {
  const auto is_unknown = [](const Word& word) {
    return shell::holds_any(word.text, shell::mark::unknowns) || word.text.starts_with(':');
  };
  // An earlier one can bring work into the tree, or take away the branch that has it.
  const auto moves_work = [&](const Command& other) {
    return &other != &command &&
           (has_shape(other, "git stash|reset|branch|tag|update-ref|remote|push") ||
            has_shape(other, "git rm --cached"));
  };
  const fs::path root = call.workspace();
  if (command.program != "git" || command.remote || command.altered ||
      !shell::is_within(command.directory, root.native()) ||
      shell::holds_any(command.directory, shell::mark::all) ||
      std::ranges::any_of(command.args, is_unknown) ||
      std::ranges::any_of(call.parsed_command().commands, moves_work))
    co_return false;
  fs::path tree = co_await blocking([&] { return working_tree_of(command.directory); });
  const auto& directory = call.effects().directory;
  if (tree.empty() ||
      (directory && directory->fenced && !shell::is_within(tree.native(), root.native())))
    co_return false;
  DiscardedWork work{call, command, std::move(tree)};
  co_return co_await work.is_empty();
}

}  // namespace tenter::risk
