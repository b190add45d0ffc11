#include <sys/stat.h>

#include <algorithm>

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>

#include <tenter/io/process.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/shell/word.hpp>
#include <tenter/tools/git.hpp>

#include "git/index.hpp"
#include "posix/regular_file.hpp"
#include "text/digest.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_answer_bytes = std::size_t{256} << 20U;
/// What stands at the top of a repository's own folder.
constexpr std::string_view top_names =
    "*HEAD|*_MSG|COMMIT_EDITMSG|index|config|config.worktree|commondir|gitdir|description|"
    "packed-refs|shallow|objects|refs|logs|hooks|info|branches|rebase-*|sequencer|lfs";

}  // namespace

std::optional<GitPath> split_git_path(std::string_view path) {
  std::size_t end = path.starts_with(".git/") ? 4 : path.find("/.git/");
  if (end == std::string_view::npos) return std::nullopt;
  if (path[end + 1] == '.' && !path.starts_with(".git/")) end += 5;
  std::string_view rest = path.substr(end + 1);
  // A submodule's name may hold slashes.
  if (const std::string_view kind = take_field(rest, "/");
      kind == "modules" || kind == "worktrees") {
    for (take_field(rest, "/"); !rest.empty(); take_field(rest, "/")) {
      if (!shell::one_of(rest.substr(0, rest.find('/')), top_names)) continue;
      end = path.size() - rest.size() - 1;
      break;
    }
  }
  return GitPath{path.substr(0, end), path.substr(end + 1)};
}

fs::path working_tree_of(const fs::path& path) {
  for (fs::path folder = path; folder.has_relative_path(); folder = folder.parent_path()) {
    if (std::error_code hidden; exists(folder / ".git", hidden)) return folder;
  }
  return {};
}

fs::path git_folder_of(const fs::path& working_tree) {
  constexpr std::string_view prefix = "gitdir: ";
  const std::string pointer = read_regular_file(working_tree / ".git", 4096);
  if (!pointer.starts_with(prefix)) return working_tree / ".git";
  return (working_tree / trimmed(std::string_view{pointer}.substr(prefix.size())))
      .lexically_normal();
}

std::string blob_id(std::string_view bytes, std::size_t digits) {
  const std::string header = fmt::format("blob {}{}", bytes.size(), '\0');
  return digits == 40 ? sha1({header, bytes}) : sha256({header, bytes});
}

std::set<std::string> blobs_of(const Change::Version& version, const GitIndex::Entry* entry) {
  struct stat status{};
  if (entry && ::stat(version.file.c_str(), &status) == 0 && entry->has_size(status.st_size) &&
      nanoseconds_of(status.st_mtim) == entry->modified)
    return {entry->blob};
  return blobs_of(version.file.empty() ? version.target : version.read(),
                  entry ? entry->blob.size() : 40);
}

std::set<std::string> blobs_of(const std::string& bytes, std::size_t digits) {
  return {blob_id(bytes, digits),
          blob_id(boost::algorithm::replace_all_copy(bytes, "\r\n", "\n"), digits)};
}

GitIndex GitIndex::in(const Change::Version& index) {
  return GitIndex{index.read(max_index_bytes)};
}

std::vector<ReflogEntry> reflog_entries(std::string_view text) {
  std::vector<ReflogEntry> entries;
  for (std::string_view line : lines_of(text)) {
    ReflogEntry& entry = entries.emplace_back();
    entry.from = take_field(line, " ");
    entry.to = take_field(line, " ");
    take_field(line, "\t");
    entry.reason = line;
  }
  return entries;
}

std::vector<ReflogEntry> added_reflog_entries(const Change* log) {
  if (!log || log->after().size <= log->before().size) return {};
  const std::string text = log->after().read();
  return reflog_entries(std::string_view{text}.substr(std::min(log->before().size, text.size())));
}

Task<std::optional<std::vector<std::string>>> ask_git(fs::path working_tree,
                                                      std::vector<std::string> arguments,
                                                      std::string input, fs::path more_objects) {
  std::string output;
  // The repository may be one that a command made, so git must run nothing that it configures.
  ProcessOptions process{
      .command = {"git", "-c", "core.fsmonitor=false", "-c", "safe.directory=*"},
      .directory = std::move(working_tree),
      .environment = {"GIT_ALLOW_PROTOCOL=none", "GIT_NO_LAZY_FETCH=1", "GIT_DIR=.git",
                      "GIT_OPTIONAL_LOCKS=0"},
      .timeout = std::chrono::seconds{10},
      .input = std::move(input),
      .on_stdout =
          [&](std::string_view bytes) { return (output += bytes).size() <= max_answer_bytes; },
      .on_stderr = [](std::string_view) { return true; }};
  if (!more_objects.empty())
    process.environment.push_back("GIT_ALTERNATE_OBJECT_DIRECTORIES=" + more_objects.string());
  process.command.insert(process.command.end(), arguments.begin(), arguments.end());
  try {
    if (!(co_await run_process(std::move(process))).succeeded()) co_return std::nullopt;
  } catch (const std::system_error&) {
    co_return std::nullopt;  // Git is not installed, or the folder has gone.
  }
  const char separator = std::ranges::count(arguments, "-z") > 0 ? '\0' : '\n';
  std::vector<std::string> lines;
  for (std::string_view rest = output; !rest.empty();)
    lines.emplace_back(take_field(rest, {&separator, 1}));
  co_return lines;
}

}  // namespace tenter
