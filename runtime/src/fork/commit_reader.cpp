#include "fork/commit_reader.hpp"

#include <fcntl.h>

#include <algorithm>

#include <tenter/io/strings.hpp>

#include "async/blocking.hpp"
#include "snapshots/git.hpp"

namespace tenter {

namespace fs = std::filesystem;

CommitReader::CommitReader(const TreeCopy& tree, const std::string& git_folder, std::string commit,
                           fs::path scratch)
    : objects_{tree.real_path(git_folder + "/objects")},
      commit_{std::move(commit)},
      scratch_{std::move(scratch)} {}

Task<std::string> CommitReader::git(std::vector<std::string> arguments, std::string input) {
  return run_git({scratch_ / "git",
                  scratch_ / "files",
                  std::move(arguments),
                  std::move(input),
                  {"GIT_OBJECT_DIRECTORY=" + objects_}});
}

Task<std::map<std::string, std::string>> CommitReader::list() {
  co_await blocking([this] {
    create_private_folders(scratch_ / "files");
    create_repository(scratch_ / "git");
    if (commit_.size() == 40) return;
    std::string_view config =
        "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n";
    open_private_file(scratch_ / "git" / "config", O_TRUNC).write_all(config);
  });
  std::vector<std::string> arguments{"ls-tree", "-r", "-z", commit_};
  const std::string listing = co_await git(std::move(arguments));
  co_return co_await slow_blocking([&] {
    std::map<std::string, std::string> blobs;
    for (std::string_view rest = listing; !rest.empty();) {
      std::string_view line = take_field(rest, {"\0", 1});
      take_field(line, " ");
      if (take_field(line, " ") != "blob") continue;
      const std::string_view blob = take_field(line, "\t");
      blobs.emplace(line, blob);
    }
    return blobs;
  });
}

Task<fs::path> CommitReader::stage() {
  std::vector<std::string> arguments{"read-tree", commit_};
  co_await git(std::move(arguments));
  co_return scratch_ / "git" / "index";
}

Task<fs::path> CommitReader::check_out(std::vector<std::string> paths) {
  std::string input;
  for (const std::string& path : paths) (input += path) += '\0';
  std::vector<std::string> arguments{"checkout-index", "-z", "--stdin"};
  co_await git(std::move(arguments), std::move(input));
  co_return scratch_ / "files";
}

bool borrows_objects(const TreeCopy& tree, const std::string& git_folder) {
  const std::string objects = git_folder + "/objects";
  return !S_ISDIR(tree.at(objects).mode) || tree.at(objects + "/info/alternates").mode != 0 ||
         std::ranges::any_of(tree.inside(objects), [](const auto& entry) {
           return !S_ISREG(entry.second.mode) && !S_ISDIR(entry.second.mode);
         });
}

}  // namespace tenter
