#include "server/files/staging.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/statvfs.h>

#include <tenter/io/random.hpp>

#include "async/blocking.hpp"
#include "posix/regular_file.hpp"

namespace tenter::app {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t reserved_bytes = std::uint64_t{256} << 20U;

/// Whoever has the lock on `folder/lock` may use or remove the folder.
Descriptor try_to_lock(const fs::path& folder, int flags) {
  Descriptor lock{::open((folder / "lock").c_str(), O_RDWR | O_CLOEXEC | flags, 0600)};
  return lock && ::flock(lock.get(), LOCK_EX | LOCK_NB) == 0 ? std::move(lock) : Descriptor{};
}

/// The lock goes last, so that a removal that is cut short is taken up again.
void remove_staging(const fs::path& folder) {
  remove_tree(folder / "work");
  remove_tree(folder);
}

/// `work` is made only once the lock is held.
void remove_abandoned(const fs::path& all) {
  std::error_code gone;
  for (const fs::path& folder : fs::directory_iterator{all, gone}) {
    if (!exists(folder / "work", gone)) continue;
    if (const Descriptor lock = try_to_lock(folder, 0)) remove_staging(folder);
  }
}

}  // namespace

Task<> with_staging(fs::path root, std::function<Task<>(const fs::path& folder)> work) {
  const fs::path folder = root / ".tenter" / "uploads" / random_id(16);
  const fs::path inner = folder / "work";
  Descriptor lock;
  std::exception_ptr failure;
  try {
    co_await slow_blocking([&] {
      remove_abandoned(folder.parent_path());
      create_private_folders(folder);
      lock = try_to_lock(folder, O_CREAT);
      if (!lock) throw_errno(folder.string());
      create_private_folders(inner);
    });
    co_await work(inner);
  } catch (...) {
    failure = std::current_exception();
  }
  co_await slow_blocking([&] {
    remove_staging(folder);
    lock = {};
  });
  if (failure) std::rethrow_exception(failure);
}

Task<std::uint64_t> receive_file(ByteSource bytes, fs::path file) {
  const Descriptor opened = co_await slow_blocking([&] { return open_private_file(file, O_EXCL); });
  for (std::uint64_t size = 0;;) {
    const std::string piece = co_await bytes();
    if (piece.empty()) co_return size;
    size += piece.size();
    co_await slow_blocking([&] {
      require_room(opened, piece.size());
      std::string_view unwritten = piece;
      opened.write_all(unwritten);
    });
  }
}

void require_room(const Descriptor& file, std::uint64_t bytes) {
  struct statvfs disk{};
  if (::fstatvfs(file.get(), &disk) != 0 || disk.f_blocks == 0) return;
  const std::uint64_t reserve = std::min(reserved_bytes, disk.f_blocks * disk.f_frsize / 4);
  if (disk.f_bavail * disk.f_frsize < bytes + reserve) throw_disk_full();
}

void throw_disk_full() {
  throw HttpError{507, "the server's disk has no room for this; delete files, or send less"};
}

}  // namespace tenter::app
