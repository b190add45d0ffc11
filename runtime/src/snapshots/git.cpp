#include "snapshots/git.hpp"

#include <fcntl.h>

#include <fmt/format.h>

#include <tenter/io/environment.hpp>
#include <tenter/io/files.hpp>
#include <tenter/io/output_capture.hpp>
#include <tenter/io/process.hpp>
#include <tenter/io/random.hpp>

#include "async/blocking.hpp"
#include "posix/regular_file.hpp"
#include "text/slices.hpp"
#include "text/utf8.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

constexpr Duration git_timeout = std::chrono::minutes{2};
constexpr std::size_t max_output_bytes = std::size_t{256} << 20U;
/// How much is read from git at a time.
constexpr std::uint64_t git_batch_bytes = std::uint64_t{32} << 20U;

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

/// A commit, in `git fast-import`'s language, of one side of the changes.
std::string commit_of(std::string_view name, std::span<const FileChange> changes,
                      FileState FileChange::* side) {
  std::string text = fmt::format("commit refs/heads/{}\ncommitter <> 0 +0000\ndata 0\n", name);
  for (const FileChange& change : changes) {
    const FileState& state = change.*side;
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

bool is_packed(const Store& store, const FileState& state) {
  // All of the objects are loose.
  return state.is_blob() && !store.has(state) &&
         exists(store.folder() / "objects" / state.content.substr(0, 2) / state.content.substr(2));
}

Task<> unpack_batch(Store& store, std::span<const FileState> states) {
  GitCommand command{store.folder(), store.folder(), {"cat-file", "--batch=%(objectsize)"}};
  for (const FileState& state : states) command.input += state.content + '\n';
  const std::string output = co_await run_git(std::move(command));
  co_await slow_blocking([&] {
    std::string_view rest = output;
    for (const FileState& state : states) {
      if (take_field(rest, "\n") != std::to_string(state.size)) return;
      store.add(state, rest.substr(0, state.size));
      rest.remove_prefix(std::min(state.size + 1, rest.size()));
    }
  });
}

std::string_view take_file(std::string_view& patch) {
  const std::size_t next = patch.find("\ndiff --git ");
  const std::string_view file = patch.substr(0, next == std::string_view::npos ? next : next + 1);
  patch.remove_prefix(file.size());
  return file;
}

/// Has `compare` take every file for binary, and uses that for those that are not UTF-8.
Task<std::string> made_utf8(std::string patch, GitCommand compare) {
  if (co_await slow_blocking([&] { return is_utf8(patch); })) co_return patch;
  compare.arguments.insert(compare.arguments.begin(),
                           {"-c", "core.quotePath=true", "-c", "diff.default.binary=true"});
  const std::string all_binary = co_await run_git(std::move(compare));
  co_return co_await slow_blocking([&] {
    std::string mixed;
    for (std::string_view texts = patch, binaries = all_binary; !texts.empty();) {
      const std::string_view text = take_file(texts);
      const std::string_view binary = take_file(binaries);
      mixed += is_utf8(text) ? text : binary;
    }
    return mixed;
  });
}

}  // namespace

Task<std::string> run_git(GitCommand command) {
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

/// `HEAD` comes last, and marks it complete.
void create_repository(const fs::path& folder) {
  if (std::error_code missing; file_size(folder / "HEAD", missing) > 0 && !missing) return;
  create_private_folders(folder / "objects");
  create_private_folders(folder / "refs");
  const Descriptor head{::open((folder / "HEAD").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600)};
  if (!head) throw_errno(folder.string());
  std::string_view text = "ref: refs/heads/main\n";
  head.write_all(text);
}

bool can_show(const Store& store, const FileState& state) {
  return state.is_saved() &&
         (!state.is_file() || (state.is_blob() && store.has(state)) || is_packed(store, state));
}

Task<> unpack(Store& store, std::vector<FileState> states) {
  co_await slow_blocking([&] {
    std::erase_if(states, [&](const FileState& state) { return !is_packed(store, state); });
  });
  for (std::span rest{states}; !rest.empty();) {
    std::size_t count = 0;
    for (std::uint64_t bytes = 0; count < rest.size() && bytes < git_batch_bytes; ++count)
      bytes += rest[count].size;
    co_await unpack_batch(store, rest.first(count));
    rest = rest.subspan(count);
  }
}

Task<std::string> patch_of(const Store& store, std::span<const FileChange> changes,
                           PatchForm form) {
  // The two trees go into a scratch repository.
  const fs::path scratch = store.folder() / ("diff-" + random_id(12));
  GitCommand add{scratch, store.folder(), {"hash-object", "-w", "--no-filters", "--stdin-paths"}};
  GitCommand import{scratch,
                    store.folder(),
                    {"fast-import", "--quiet"},
                    commit_of("before", changes, &FileChange::before) +
                        commit_of("after", changes, &FileChange::after)};
  GitCommand compare{
      scratch, store.folder(), {"diff-tree", "-p", "--no-renames", "before", "after", "--"}};
  const bool is_portable = form == PatchForm::portable;
  if (is_portable) compare.arguments.insert(compare.arguments.begin() + 1, "--binary");
  std::string patch;
  std::exception_ptr failure;
  try {
    co_await slow_blocking([&] {
      create_repository(scratch);
      for (const FileChange& change : changes) {
        for (const FileState* state : {&change.before, &change.after}) {
          if (state->is_blob() && store.has(*state))
            add.input += c_quoted(store.file_of(*state)) + '\n';
        }
      }
      if (!exists(store.folder() / "objects")) return;
      import.environment = compare.environment = {"GIT_ALTERNATE_OBJECT_DIRECTORIES=objects"};
    });
    co_await run_git(std::move(add));
    co_await run_git(std::move(import));
    patch = co_await run_git(compare);
    if (is_portable) patch = co_await made_utf8(std::move(patch), std::move(compare));
  } catch (const std::runtime_error& error) {
    failure = std::make_exception_ptr(std::runtime_error{
        fmt::format("cannot make the diff in {}: {}; check that its disk has free space",
                    store.folder().string(), error.what())});
  }
  co_await slow_blocking([&] { remove_tree(scratch); });
  if (failure) std::rethrow_exception(failure);
  co_return patch;
}

}  // namespace tenter
