#include "protection/git_changes.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "async/blocking.hpp"
#include "core/oversight.hpp"
#include "process/environment.hpp"
#include "process/process.hpp"
#include "shell/arguments.hpp"
#include "text/slices.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;
using Kind = KeptFile::Kind;
using Lines = std::vector<std::string>;
using shell::one_of;

constexpr std::string_view checkouts =
    "checkout|switch|restore|reset|stash|pull|merge|rebase|cherry-pick|revert|bisect|clone|"
    "worktree|submodule";
constexpr std::string_view bookkeeping = "add|commit|fetch|push|branch|tag|status|log|diff|show";

/// The repository may be one that the command made, so git must run nothing that it configures.
Task<Lines> ask_git(const fs::path& repository, Lines arguments, std::string input) {
  std::string output;
  ProcessOptions process{
      .command = {"git", "-c", "core.fsmonitor=false", "-c", "safe.directory=*"},
      .directory = repository,
      .environment = {"GIT_ALLOW_PROTOCOL=none", "GIT_NO_LAZY_FETCH=1", "GIT_DIR=.git"},
      .timeout = std::chrono::minutes{1},
      .input = std::move(input),
      .on_stdout = [&](std::string_view bytes) { return !(output += bytes).empty(); },
      .on_stderr = [](std::string_view) { return true; }};
  process.command.insert(process.command.end(), arguments.begin(), arguments.end());
  Lines lines;
  if (!(co_await run_process(std::move(process))).succeeded()) co_return lines;
  for (std::string_view rest = output; !rest.empty();) lines.emplace_back(take_field(rest, "\n"));
  co_return lines;
}

fs::path repository_of(fs::path file) {
  while (file.has_relative_path()) {
    file = file.parent_path();
    if (std::error_code hidden; exists(file / ".git", hidden)) return file;
  }
  return {};
}

/// Gives the files among `differences` whose content, or absence, came from git.
Task<std::vector<fs::path>> checked_out_in(const fs::path& repository,
                                           const std::vector<const FileDifference*>& differences,
                                           GitUse use, FileTime started) {
  std::string files;
  for (const FileDifference* one : differences)
    files += (one->kind_now == Kind::file ? one->path.string() : "/dev/null") + '\n';
  const Lines ids =
      co_await ask_git(repository, {"hash-object", "--no-filters", "--stdin-paths"}, files);
  const Lines objects = co_await ask_git(repository, {"rev-parse", "--git-path", "objects"}, "");
  std::vector<fs::path> explained;
  if (ids.size() != differences.size() || objects.empty()) co_return explained;

  std::string questions;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    const std::string name = differences[i]->path.lexically_relative(repository);
    questions += fmt::format("{}\n:0:{}\nHEAD@{{1}}:{}\n", ids[i], name, name);
  }
  const Lines answers =
      co_await ask_git(repository, {"cat-file", "--batch-check=%(objectname)"}, questions);
  if (answers.size() != 3 * ids.size()) co_return explained;

  co_await blocking([&] {
    for (std::size_t i = 0; i < ids.size(); ++i) {
      const FileDifference& difference = *differences[i];
      const std::string& id = ids[i];
      const std::string& staged = answers[3 * i + 1];
      const bool is_old =
          !changed_since(repository / objects[0] / id.substr(0, 2) / id.substr(2), started);
      const bool has_left_git =
          staged.ends_with(" missing") && !answers[3 * i + 2].ends_with(" missing");
      const bool is_gits =
          answers[3 * i] == id && (use.checks_out ? is_old || !use.stores : is_old && staged == id);
      if (difference.kind_now == Kind::absent ? has_left_git && use.checks_out && !use.stores
                                              : difference.kind_now == Kind::file && is_gits)
        explained.push_back(difference.path);
    }
  });
  co_return explained;
}

/// The lines of a config that are not among those that git writes unasked.
Lines notable_lines(std::string_view config, bool is_new) {
  Lines lines;
  std::string_view section;
  while (!config.empty()) {
    const std::string_view line = trimmed(take_field(config, "\n"));
    if (line.starts_with('[')) section = line;
    const bool is_header = line == section && line.find(']') == line.size() - 1;
    const bool is_upstream =
        section.starts_with("[branch ") && one_of(line, "remote = *|merge = *|rebase = *");
    const bool is_basic =
        one_of(line,
               "repositoryformatversion = *|filemode = *|bare = false|logallrefupdates = *|"
               "ignorecase = *|symlinks = *|objectformat = *|name = *|email = *|url = *|fetch = *");
    if (!line.empty() && !is_header &&
        (line.ends_with('\\') || !(is_upstream || (is_new && is_basic))))
      lines.push_back(std::string{section}.append(line));
  }
  return lines;
}

}  // namespace

bool changed_since(const fs::path& path, FileTime time) {
  struct stat status{};
  return ::lstat(path.c_str(), &status) == 0 && nanoseconds(status.st_ctim) >= time;
}

GitUse git_use_of(const Invocation& call) {
  const shell::Analysis& analysis = analysis_of(call);
  GitUse use;
  bool does_more = !analysis.complete || call.effects().unknown;
  for (const shell::Command& command : analysis.commands) {
    const shell::Arguments args{command.args};
    const std::string_view subcommand = command.program == "git" ? args.operand(0) : "";
    use.checks_out |= one_of(subcommand, checkouts);
    use.stores |= one_of(subcommand, "add|commit|stage|rm|mv|am|apply|hash-object|update-index") ||
                  (subcommand == "stash" && !one_of(args.operand(1), "pop|apply|list"));
    const bool is_gits =
        !command.altered && (one_of(subcommand, checkouts) || one_of(subcommand, bookkeeping));
    does_more |= !is_gits && !command.only_reads;
  }
  use.only_checks_out = use.checks_out && !does_more;
  return use;
}

Task<> drop_checkouts(std::vector<FileDifference>& differences, GitUse use, FileTime started) {
  std::map<fs::path, std::vector<const FileDifference*>> by_repository;
  co_await blocking([&] {
    if (!find_program("git")) return;
    for (const FileDifference& difference : differences) {
      // A new mode alone leaves the content git's.
      const bool has_new_mode = difference.before->kind == Kind::file &&
                                difference.kind_now == Kind::file &&
                                difference.before->mode != difference.mode_now && !use.checks_out;
      if (!has_new_mode && !shell::holds(difference.path.native(), '\n'))
        by_repository[repository_of(difference.path)].push_back(&difference);
    }
  });
  by_repository.erase(fs::path{});
  std::vector<fs::path> explained;
  for (const auto& [repository, members] : by_repository)
    std::ranges::move(co_await checked_out_in(repository, members, use, started),
                      std::back_inserter(explained));
  std::ranges::sort(explained);
  std::erase_if(differences, [&](const FileDifference& one) {
    return std::ranges::binary_search(explained, one.path);
  });
}

bool is_gits_own_change(const fs::path& path, const KeptFile& before, const KeptFile& now) {
  const fs::path folder =
      (path.parent_path().filename() == "hooks" ? path.parent_path() : path).parent_path();
  if (std::error_code gone; now.kind == Kind::absent && shell::holds(path.native(), "/.git/") &&
                            !exists(folder / "HEAD", gone))
    return true;
  if (path.filename() != "config" || now.kind != Kind::file || !now.is_whole) return false;
  const bool is_new = before.kind == Kind::absent;
  return notable_lines(before.content, is_new) == notable_lines(now.content, is_new);
}

}  // namespace tenter
