#include "protection/git_changes.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <map>

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>

#include <tenter/io/blocking.hpp>
#include <tenter/io/environment.hpp>
#include <tenter/io/process.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/shell/arguments.hpp>
#include <tenter/tools/control_files.hpp>

namespace tenter {
namespace {

namespace fs = std::filesystem;
using Kind = KeptFile::Kind;
using Lines = std::vector<std::string>;
using shell::one_of;

/// Each costs a run of git.
constexpr std::size_t max_converted_files = 200;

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
  const char separator = std::ranges::count(arguments, "-z") > 0 ? '\0' : '\n';
  Lines lines;
  if (!(co_await run_process(std::move(process))).succeeded()) co_return lines;
  for (std::string_view rest = output; !rest.empty();)
    lines.emplace_back(take_field(rest, {&separator, 1}));
  co_return lines;
}

fs::path repository_of(fs::path file) {
  while (file.has_relative_path()) {
    file = file.parent_path();
    if (std::error_code hidden; exists(file / ".git", hidden)) return file;
  }
  return {};
}

using Differences = std::vector<const FileDifference*>;

Task<Lines> ids_of(const fs::path& repository, const Differences& differences) {
  std::string files;
  for (const FileDifference* one : differences)
    files += (one->now.kind == Kind::file ? one->path.string() : "/dev/null") + '\n';
  return ask_git(repository, {"hash-object", "--no-filters", "--stdin-paths"}, std::move(files));
}

/// Git may have converted line ends. Its own filters are not asked, as they can be any program.
Task<Lines> ids_with_plain_line_ends(const fs::path& repository, const Differences& differences) {
  Lines ids;
  for (const FileDifference* one : differences) {
    const std::string content = boost::algorithm::replace_all_copy(one->now.content, "\r\n", "\n");
    std::ranges::move(co_await ask_git(repository, {"hash-object", "--stdin"}, content),
                      std::back_inserter(ids));
  }
  co_return ids;
}

/// Gives the files among `differences` whose content, or absence, came from git.
Task<std::vector<fs::path>> checked_out_in(const fs::path& repository,
                                           const Differences& differences, const Lines& ids,
                                           GitUse use, FileTime started) {
  const Lines places = co_await ask_git(
      repository, {"rev-parse", "--git-path", "objects", "--git-path", "logs/HEAD"}, "");
  const Lines last_move =
      co_await ask_git(repository, {"log", "--no-show-signature", "-g", "-1", "--format=%gs"}, "");
  std::vector<fs::path> explained;
  if (ids.size() != differences.size() || places.size() != 2) co_return explained;

  std::string questions;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    const std::string name = differences[i]->path.lexically_relative(repository);
    questions += fmt::format("{}\n:0:{}\nHEAD@{{1}}:{}\n", ids[i], name, name);
  }
  const Lines answers =
      co_await ask_git(repository, {"cat-file", "--batch-check=%(objectname)"}, questions);
  if (answers.size() != 3 * ids.size()) co_return explained;

  co_await blocking([&] {
    // A script can switch branches too.
    const bool has_switched =
        use.checks_out || (!last_move.empty() && !last_move[0].starts_with("commit") &&
                           changed_since(repository / places[1], started));
    for (std::size_t i = 0; i < ids.size(); ++i) {
      const FileDifference& difference = *differences[i];
      const std::string& id = ids[i];
      const std::string& staged = answers[3 * i + 1];
      const bool is_old =
          !changed_since(repository / places[0] / id.substr(0, 2) / id.substr(2), started);
      const bool has_left_git =
          staged.ends_with(" missing") && !answers[3 * i + 2].ends_with(" missing");
      const bool is_gits =
          answers[3 * i] == id && (use.checks_out ? is_old || !use.stores : is_old && staged == id);
      if (difference.now.kind == Kind::absent ? has_left_git && has_switched && !use.stores
                                              : difference.now.kind == Kind::file && is_gits)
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
        (section.starts_with("[branch ") && one_of(line, "remote = *|merge = *|rebase = *")) ||
        (section.starts_with("[submodule") && one_of(line, "url = *|active = *"));
    const bool is_basic =
        one_of(line,
               "repositoryformatversion = *|filemode = *|bare = false|logallrefupdates = *|"
               "ignorecase = *|symlinks = *|objectformat = *|name = *|email = *|url = *|fetch = "
               "*|worktree = ../*");
    if (!line.empty() && !is_header &&
        (line.ends_with('\\') || !(is_upstream || (is_new && is_basic))))
      lines.push_back(std::string{section}.append(line));
  }
  return lines;
}

}  // namespace

bool changed_since(const fs::path& path, FileTime time) {
  struct stat status{};
  return ::lstat(path.c_str(), &status) == 0 && nanoseconds_of(status.st_ctim) >= time;
}

GitUse git_use_of(const Invocation& call) {
  const shell::Analysis& analysis = call.parsed_command();
  GitUse use;
  bool does_more = !analysis.complete || analysis.redirects_blindly() || call.effects().unknown;
  for (const shell::Command& command : analysis.commands) {
    const shell::Arguments args{command.args};
    const std::string_view subcommand = command.program == "git" ? args.operand(0) : "";
    use.checks_out |= one_of(subcommand, checkouts);
    use.stores |= one_of(subcommand, "add|commit|stage|rm|mv|am|apply|hash-object|update-index") ||
                  (subcommand == "stash" && !one_of(args.operand(1), "pop|apply|list"));
    if (one_of(subcommand, "switch|checkout") && command.directory == call.workspace()) {
      const shell::Arguments rest{std::span{command.args}.subspan(1), "-b|-B|-c|-C|--orphan"};
      if (rest.operands().size() == 1 && !rest.dashes() && !shell::holds(rest.operand(0), '\n'))
        use.destinations.emplace_back(rest.operand(0) == "-" ? "@{-1}" : rest.operand(0));
    }
    const bool is_gits =
        !command.altered && (one_of(subcommand, checkouts) || one_of(subcommand, bookkeeping));
    does_more |= !is_gits && !command.only_reads;
  }
  use.only_checks_out = use.checks_out && !does_more;
  return use;
}

Task<std::vector<fs::path>> tracked_files(fs::path root) {
  const fs::path repository =
      co_await blocking([&] { return find_program("git") ? repository_of(root / ".git") : ""; });
  if (repository.empty()) co_return std::vector<fs::path>{};
  // Named, because GCC 13 crashes on this list inside a `co_await`.
  const Lines arguments{"--literal-pathspecs", "ls-files", "-z", "--", root};
  const Lines names = co_await ask_git(repository, arguments, "");
  co_return co_await blocking([&] {
    std::vector<fs::path> files;
    files.reserve(names.size());
    for (const std::string& name : names) files.push_back(repository / name);
    return files;
  });
}

Task<std::string> settings_in_the_way(fs::path root, GitUse use) {
  if (use.destinations.empty()) co_return "";
  const fs::path repository =
      co_await blocking([&] { return find_program("git") ? repository_of(root / ".git") : ""; });
  if (repository.empty()) co_return "";
  Lines files;
  for (fs::path folder = root / ".git"; folder != repository;) {
    folder = folder.parent_path();
    for (const std::string_view file : settings_files)
      files.push_back((folder / file).lexically_relative(repository));
  }
  std::string questions;
  for (const std::string& name : use.destinations) {
    for (const std::string& file : files)
      questions += fmt::format("HEAD:{1}\n{0}\n{0}:{1}\norigin/{0}\norigin/{0}:{1}\n", name, file);
  }
  Lines ids = co_await ask_git(repository, {"cat-file", "--batch-check=%(objectname)"}, questions);
  for (std::string& id : ids) {
    if (shell::holds(id, ' ')) id.clear();  // "… missing"
  }
  for (std::size_t i = 0; i + 5 <= ids.size(); i += 5) {
    const std::size_t branch = ids[i + 1].empty() ? i + 3 : i + 1;
    if (!ids[branch].empty() && ids[branch + 1] != ids[i]) co_return files.at(i / 5 % files.size());
  }
  co_return "";
}

Task<> drop_checkouts(std::vector<FileDifference>& differences, GitUse use, FileTime started) {
  std::map<fs::path, Differences> by_repository;
  co_await blocking([&] {
    if (!find_program("git")) return;
    for (const FileDifference& difference : differences) {
      // A new mode alone leaves the content git's.
      const bool has_new_mode = difference.before->kind == Kind::file &&
                                difference.now.kind == Kind::file &&
                                difference.before->mode != difference.now.mode && !use.checks_out;
      if (!has_new_mode && !shell::holds(difference.path.native(), '\n'))
        by_repository[repository_of(difference.path)].push_back(&difference);
    }
  });
  by_repository.erase(fs::path{});
  std::vector<fs::path> explained;
  for (auto& [repository, members] : by_repository) {
    const Lines ids = co_await ids_of(repository, members);
    std::ranges::move(co_await checked_out_in(repository, members, ids, use, started),
                      std::back_inserter(explained));
    std::erase_if(
        members, [](const FileDifference* one) { return !shell::holds(one->now.content, "\r\n"); });
    if (members.empty() || !use.checks_out) continue;
    members.resize(std::min(members.size(), max_converted_files));
    const Lines converted = co_await ids_with_plain_line_ends(repository, members);
    std::ranges::move(co_await checked_out_in(repository, members, converted, use, started),
                      std::back_inserter(explained));
  }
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
