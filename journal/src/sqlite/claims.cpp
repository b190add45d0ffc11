#include "sqlite/claims.hpp"

#include <fcntl.h>

namespace tenter {
namespace {

using Lock = struct flock;

constexpr std::int64_t setup_key = 0;  // Sessions' keys start at 1.

Lock byte_at(std::int64_t key, short type) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = key, .l_len = 1};
}

bool set_lock(const Descriptor& file, int command, Lock lock) {
  while (::fcntl(file.get(), command, &lock) != 0) {
    if (errno == EAGAIN || errno == EACCES) return false;
    if (errno != EINTR) throw_errno("cannot lock the journal");
  }
  return true;
}

}  // namespace

Claims::Claims(const std::filesystem::path& file, bool is_read_only)
    : file_{::open(file.c_str(), (is_read_only ? O_RDONLY : O_RDWR | O_CREAT) | O_CLOEXEC, 0600)} {
  if (!file_ && !is_read_only) throw_errno(file.string());
}

bool Claims::take(const std::string& session, std::int64_t key) {
  if (ours_.contains(session) || !set_lock(file_, F_OFD_SETLK, byte_at(key, F_WRLCK))) return false;
  ours_.emplace(session, key);
  return true;
}

void Claims::release(const std::string& session) {
  if (const auto held = ours_.extract(session))
    set_lock(file_, F_OFD_SETLK, byte_at(held.mapped(), F_UNLCK));
}

bool Claims::is_held(const std::string& session, std::int64_t key) const {
  Lock lock = byte_at(key, F_WRLCK);
  return ours_.contains(session) ||
         (::fcntl(file_.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK);
}

void Claims::begin_setup() {
  set_lock(file_, F_OFD_SETLKW, byte_at(setup_key, F_WRLCK));
}

void Claims::end_setup() {
  set_lock(file_, F_OFD_SETLK, byte_at(setup_key, F_UNLCK));
}

}  // namespace tenter
