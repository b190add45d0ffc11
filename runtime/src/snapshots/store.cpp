#include "snapshots/store.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <charconv>

#include <fmt/format.h>

#include <tenter/io/random.hpp>
#include <tenter/tools/files.hpp>

#include "git/index.hpp"
#include "posix/regular_file.hpp"
#include "snapshots/git_paths.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t max_hashed_ignored_bytes = std::uint64_t{1} << 20U;
/// Left free for the journal, which is on the same disk.
constexpr std::uint64_t reserved_bytes = std::uint64_t{256} << 20U;

std::string stamp_of(const struct stat& status, Naming naming) {
  return fmt::format("@{}-{}", status.st_size,
                     naming == Naming::by_size ? 0 : nanoseconds_of(status.st_mtim));
}

Naming naming_like(const FileState& state) {
  if (state.is_blob()) return Naming::by_content;
  if (state.content.starts_with('i')) return Naming::by_entries;
  return Store::time_of(state) == 0 ? Naming::by_size : Naming::by_stamp;
}

}  // namespace

Naming naming_of(const FileChange& change, std::uint64_t size) {
  if (is_git_object(change.path)) return Naming::by_size;
  if (is_git_path(change.path, "index")) return Naming::by_entries;
  const bool is_large = size > (change.ignored ? max_hashed_ignored_bytes : max_edited_file_bytes);
  return is_large || change.is_replaceable() ? Naming::by_stamp : Naming::by_content;
}

std::string Store::real_path(std::string_view path) const {
  if (path.starts_with("../")) return (workspace_ / path).lexically_normal();
  return fmt::format("{}/{}", workspace_.native(), path);
}

std::string Store::relative_path(const std::string& real) const {
  const std::string& root = workspace_.native();
  if (real.size() > root.size() && real.starts_with(root) && real[root.size()] == '/')
    return real.substr(root.size() + 1);
  return fs::path{real}.lexically_relative(workspace_);
}

FileState Store::save(const std::string& file, Naming naming, Keep keep) {
  const struct stat status = lstat_of(file);
  FileState state{status.st_mode};
  if (std::error_code gone; state.is_symlink()) state.content = fs::read_symlink(file, gone);
  if (!state.is_file()) return state;
  state.size = static_cast<std::uint64_t>(status.st_size);
  if (naming == Naming::by_stamp || naming == Naming::by_size) {
    state.content = fmt::format("{}-{}", stamp_of(status, naming), random_id(12));
    if (keep != Keep::nothing) keep_stamped(file, state, keep == Keep::link);
    return state;
  }
  const Descriptor opened = open_regular_file(file);
  if (!opened) return FileState::not_saved(state.mode, stamp_of(status, naming));
  const std::string bytes = opened.read_all(max_index_bytes);
  state.size = bytes.size();
  state.content = naming == Naming::by_entries ? 'i' + staged_digest(bytes) : blob_id(bytes);
  if (keep != Keep::nothing) add(state, bytes);
  return state;
}

bool Store::matches(const std::string& file, const FileState& state) {
  const struct stat status = lstat_of(file);
  if (status.st_mode != state.mode || !state.is_saved()) return false;
  if (state.is_blob() && std::cmp_not_equal(status.st_size, state.size)) return false;
  return has_bytes_of(file, state);
}

bool Store::has_bytes_of(const std::string& file, const FileState& state) {
  return save(file, naming_like(state), Keep::nothing).identity() == state.identity();
}

std::string Store::file_of(const FileState& state) const {
  return fmt::format("{}/files/{}", folder_.native(), state.content);
}

bool Store::has(const FileState& state) const {
  if (!state.has_object()) return state.is_saved();
  const struct stat status = lstat_of(file_of(state));
  if (!S_ISREG(status.st_mode)) return false;
  // Another link to a stamped file may have been written to since.
  if (state.is_stamped()) return stamp_of(status, naming_like(state)) == state.identity();
  return !state.is_blob() || std::cmp_equal(status.st_size, state.size);
}

std::int64_t Store::time_of(const FileState& state) {
  std::int64_t time = 0;
  if (!state.is_stamped()) return time;
  const std::string_view text = state.identity().substr(state.content.find('-') + 1);
  std::from_chars(text.data(), text.data() + text.size(), time);
  return time;
}

template <class Write>
void Store::write_file(const FileState& state, Write write) {
  if (!has_room(folder_, state.size)) return;
  const std::string file = file_of(state);
  const std::string draft = file + ".draft";
  try {
    const Descriptor out{::open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)};
    write(out);
    fs::rename(draft, file);
  } catch (const std::system_error&) {
    ::unlink(draft.c_str());
    return;
  }
  unflushed_.push_back(file);
  unflushed_bytes_ += state.size;
}

void Store::add(const FileState& state, std::string_view bytes) {
  if (!has(state)) write_file(state, [&](const Descriptor& out) { out.write_all(bytes); });
}

void Store::adopt(const Store& other, const FileState& state) {
  if (state.has_object() && !has(state) && other.has(state))
    keep_stamped(other.file_of(state), state, true);
}

void Store::keep_stamped(const std::string& file, const FileState& state, bool may_link) {
  if (may_link && ::link(file.c_str(), file_of(state).c_str()) == 0) {
    unflushed_.push_back(file_of(state));
    unflushed_bytes_ += state.size;
    return;
  }
  write_file(state, [&](const Descriptor& out) {
    copy_bytes(open_regular_file(file), out);
    set_modified_time(out, time_of(state));
  });
}

std::uint64_t Store::flush() {
  if (!unflushed_.empty()) unflushed_.push_back(folder_ / "files");
  flush_paths(std::exchange(unflushed_, {}));
  return std::exchange(unflushed_bytes_, 0);
}

bool has_room(const fs::path& place, std::uint64_t bytes) {
  const fs::space_info disk = fs::space(place);
  return disk.available >= bytes + std::min<std::uint64_t>(reserved_bytes, disk.capacity / 4);
}

void flush_paths(const std::vector<std::string>& paths) {
  const bool are_many = paths.size() > max_single_flushes;
  for (const std::string& path : paths) {
    const Descriptor opened{::open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)};
    if (!opened) continue;
    const int result = are_many ? ::syncfs(opened.get()) : ::fsync(opened.get());
    if (result != 0 && errno != EINVAL) throw_errno("cannot flush " + path);
    if (are_many) return;
  }
}

}  // namespace tenter
