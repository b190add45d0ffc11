#include "sandbox/temp_folders.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <vector>

#include <fmt/format.h>

#include <tenter/io/files.hpp>
#include <tenter/io/random.hpp>

#include "posix/regular_file.hpp"
#include "text/digest.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

/// Under /tmp whatever TMPDIR says, because that is the folder that no sandbox can see.
std::string name_prefix() {
  return fmt::format("tenter-sandbox-{}-", ::geteuid());
}

Descriptor try_to_lock(const fs::path& folder) {
  Descriptor opened{::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)};
  struct stat status{};
  const bool is_ours =
      opened && ::fstat(opened.get(), &status) == 0 && status.st_uid == ::geteuid();
  return is_ours && ::flock(opened.get(), LOCK_EX | LOCK_NB) == 0 ? std::move(opened)
                                                                  : Descriptor{};
}

/// What a killed process has left. `empty` is made only once the lock is held.
void remove_abandoned() {
  const std::string prefix = name_prefix();
  std::error_code error;
  for (fs::directory_iterator at{"/tmp", error}, end; !error && at != end; at.increment(error)) {
    std::error_code missing;
    if (!at->path().filename().native().starts_with(prefix) ||
        !exists(at->path() / "empty", missing))
      continue;
    if (const Descriptor lock = try_to_lock(at->path())) remove_tree(at->path());
  }
}

}  // namespace

TempFolders::~TempFolders() {  // NOLINT(bugprone-exception-escape): only if memory runs out
  if (lock_) remove_tree(root_);
}

void TempFolders::open() {
  remove_abandoned();
  root_ = "/tmp/" + name_prefix() + random_id(16);
  create_private_folders(root_);
  lock_ = try_to_lock(root_);
  if (!lock_) throw_errno(root_.string());
  ::fchmod(open_private_file(unreadable_file(), 0).get(), 0);
  open_private_file(empty_file(), 0);
}

fs::path TempFolders::file_with(std::string_view text) {
  const std::scoped_lock lock{mutex_};
  fs::path file = root_ / sha256({text});
  if (!exists(file)) open_private_file(file, 0).write_all(text);
  return file;
}

fs::path TempFolders::of(const std::shared_ptr<const void>& session) {
  std::vector<fs::path> unused;
  std::unique_lock lock{mutex_};
  // A cleaner of /tmp may have been by.
  if (!lock_ || !exists(empty_file())) {
    folders_.clear();
    open();
  }
  fs::path folder = root_ / "shared";
  if (session && !folders_.contains(session)) {
    std::erase_if(folders_, [&](const auto& entry) {
      const bool has_gone = entry.first.expired();
      if (has_gone) unused.push_back(entry.second);
      return has_gone;
    });
    folders_.emplace(session, root_ / random_id(16));
  }
  if (session) folder = folders_.at(session);
  lock.unlock();

  for (const fs::path& gone : unused) remove_tree(gone);
  create_private_folders(folder);
  return folder;
}

TempFolders& process_temp_folders() {
  static TempFolders folders;
  return folders;
}

}  // namespace tenter
