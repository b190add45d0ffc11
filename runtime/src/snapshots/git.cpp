#include "snapshots/git.hpp"

#include <fcntl.h>

#include <charconv>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tenter/io/environment.hpp>
#include <tenter/io/files.hpp>
#include <tenter/io/output_capture.hpp>
#include <tenter/io/process.hpp>
#include <tenter/io/random.hpp>

#include "async/blocking.hpp"
#include "text/slices.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

constexpr Duration git_timeout = std::chrono::minutes{2};
constexpr std::size_t max_output_bytes = std::size_t{256} << 20U;

struct Command {
  fs::path repository;
  fs::path directory;
  std::vector<std::string> arguments;
  std::string input;
  std::vector<std::string> environment;
};

Task<std::string> run_git(Command command) {
  std::string output;
  OutputCapture complaint{1'000};
  ProcessOptions process{
      .command = {"git", "-c", "core.sharedRepository=0600", "-c", "core.quotePath=false"},
      .directory = std::move(command.directory),
      .environment = std::move(command.environment),
      .timeout = git_timeout,
      .input = std::move(command.input),
      .on_stdout =
          [&](std::string_view bytes) { return (output += bytes).size() <= max_output_bytes; },
      .on_stderr = capture_into(complaint)};
  process.command.insert(process.command.end(), command.arguments.begin(), command.arguments.end());
  // With no HOME, git finds none of the user's configuration.
  process.environment.insert(
      process.environment.end(),
      {"GIT_DIR=" + command.repository.string(), "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1",
       "GIT_FLUSH=0", "PATH=" + environment_variable("PATH")});
  const ProcessResult result = co_await run_process(std::move(process));
  if (!result.succeeded()) {
    throw std::runtime_error{fmt::format("git {} failed ({}) {}", command.arguments.front(),
                                         describe(result), trimmed(complaint.text()))};
  }
  co_return output;
}

/// All that git needs to take a folder for a repository. `HEAD` comes last, and marks it complete.
void create_repository(const fs::path& folder) {
  if (std::error_code missing; file_size(folder / "HEAD", missing) > 0 && !missing) return;
  create_private_folders(folder / "objects");
  create_private_folders(folder / "refs");
  const Descriptor head{::open((folder / "HEAD").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600)};
  if (!head) throw_errno(folder.string());
  std::string_view text = "ref: refs/heads/main\n";
  head.write_all(text);
}

/// As git reads a path that may hold any byte.
std::string c_quoted(std::string_view path) {
  std::string text = "\"";
  for (const char c : path) {
    if (c == '"' || c == '\\' || static_cast<unsigned char>(c) < ' ') {
      text += fmt::format("\\{:03o}", static_cast<unsigned char>(c));
    } else {
      text += c;
    }
  }
  return text + '"';
}

fs::path enclosing_repository(const fs::path& workspace) {
  for (fs::path folder = workspace; folder.has_relative_path(); folder = folder.parent_path()) {
    if (std::error_code hidden; exists(folder / ".git", hidden)) return folder;
  }
  return workspace;
}

/// A commit, in `git fast-import`'s language, of one side of the changes.
std::string commit_of(std::string_view name, std::span<const FileChange> changes,
                      FileState FileChange::* side) {
  std::string text = fmt::format("commit refs/heads/{}\ncommitter <> 0 +0000\ndata 0\n", name);
  for (const FileChange& change : changes) {
    const FileState& state = change.*side;
    if (!change.before.is_saved() || !change.after.is_saved()) continue;
    if (state.is_symlink()) {
      text += fmt::format("M 120000 inline {}\ndata {}\n{}\n", c_quoted(change.path),
                          state.content.size(), state.content);
    } else if (state.has_object()) {
      text += fmt::format("M {} {} {}\n", (state.mode & S_IXUSR) != 0 ? 100755 : 100644,
                          state.content, c_quoted(change.path));
    }
  }
  return text;
}

}  // namespace

void Git::create() const {
  create_repository(store_);
}

bool Git::has(const std::string& id) const {
  // All of its objects are loose.
  return id.size() > 2 && exists(store_ / "objects" / id.substr(0, 2) / id.substr(2));
}

Task<std::vector<std::string>> Git::list_files() const {
  // A workspace deep in a repository obeys the rules above it, unless they ignore all of it.
  const fs::path top = co_await blocking([this] { return enclosing_repository(workspace_); });
  auto files = co_await list_under(top);
  if (files.empty() && top != workspace_) files = co_await list_under(workspace_);
  co_return files;
}

Task<std::vector<std::string>> Git::list_under(fs::path top) const {
  // The store has no index, so every file is one of the "others".
  Command command{store_,
                  workspace_,
                  {"ls-files", "-z", "--others", "--exclude-per-directory=.gitignore"},
                  {},
                  {"GIT_WORK_TREE=" + top.string()}};
  const fs::path private_rules = top / ".git/info/exclude";
  std::error_code missing;
  if (co_await blocking([&] { return is_regular_file(private_rules, missing); })) {
    command.arguments.push_back("--exclude-from=" + private_rules.string());
  }
  const std::string output = co_await run_git(std::move(command));
  co_return co_await blocking([&] {
    std::vector<std::string> files;
    for (std::size_t at = 0, end = 0; (end = output.find('\0', at)) != std::string::npos;
         at = end + 1) {
      if (output[end - 1] != '/')
        files.emplace_back(output, at, end - at);  // not a nested repository
      if (files.size() > max_files) {
        throw std::runtime_error{
            fmt::format("the workspace has more than {} files; add some to .gitignore", max_files)};
      }
    }
    return files;
  });
}

Task<std::vector<std::string>> Git::save(std::span<const std::string> paths) const {
  Command command{store_, workspace_, {"hash-object", "-w", "--no-filters", "--stdin-paths"}};
  for (const std::string& path : paths) command.input += c_quoted(path) + '\n';
  const std::string output = co_await run_git(std::move(command));
  std::vector<std::string> ids;
  for (std::string_view rest = output; !rest.empty();) ids.emplace_back(take_field(rest, "\n"));
  co_return ids;
}

Task<std::vector<std::string>> Git::load(std::span<const std::string> ids) const {
  Command command{store_,
                  store_,
                  {"cat-file", "--batch=%(objectsize)"},
                  fmt::format("{}\n", fmt::join(ids, "\n"))};
  const std::string output = co_await run_git(std::move(command));
  std::vector<std::string> contents;
  for (std::string_view rest = output; contents.size() < ids.size();) {
    const std::string_view header = take_field(rest, "\n");
    std::size_t size = 0;
    const auto [end, error] = std::from_chars(header.data(), header.data() + header.size(), size);
    if (error != std::errc{} || end != header.data() + header.size() || size >= rest.size()) {
      throw std::runtime_error{
          fmt::format("the store {} has lost the object {}; restore it from a backup",
                      store_.string(), ids[contents.size()])};
    }
    contents.emplace_back(rest.substr(0, size));
    rest.remove_prefix(size + 1);
  }
  co_return contents;
}

Task<std::string> Git::diff(std::span<const FileChange> changes) const {
  // The two trees go into a scratch repository that borrows the store's objects.
  const fs::path scratch = store_ / ("diff-" + random_id(12));
  Command import{scratch,
                 store_,
                 {"fast-import", "--quiet"},
                 commit_of("before", changes, &FileChange::before) +
                     commit_of("after", changes, &FileChange::after),
                 {"GIT_ALTERNATE_OBJECT_DIRECTORIES=objects"}};
  Command compare{scratch,
                  store_,
                  {"diff-tree", "-p", "--no-renames", "before", "after", "--"},
                  {},
                  import.environment};
  std::string patch;
  std::exception_ptr failure;
  try {
    co_await blocking([&] { create_repository(scratch); });
    co_await run_git(std::move(import));
    patch = co_await run_git(std::move(compare));
  } catch (...) {
    failure = std::current_exception();
  }
  co_await blocking([&] { fs::remove_all(scratch); });
  if (failure) std::rethrow_exception(failure);
  co_return patch;
}

}  // namespace tenter
