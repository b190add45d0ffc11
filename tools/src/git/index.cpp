#include "git/index.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include <boost/algorithm/hex.hpp>
#include <boost/endian/conversion.hpp>
#include <fmt/format.h>

#include <tenter/io/strings.hpp>

#include "posix/regular_file.hpp"
#include "text/digest.hpp"

// The format is that of gitformat-index(5).
namespace tenter {
namespace {

namespace fs = std::filesystem;
using Entry = GitIndex::Entry;

constexpr std::size_t header_bytes = 12;
constexpr std::size_t min_entry_bytes = 64;
/// Version 4 repeats the previous path, so a small index could spell out to gigabytes. This allows
/// paths of 512 bytes on average.
constexpr std::size_t max_path_bytes_per_byte = 8;
/// An entry starts with numbers of four bytes each.
enum Field : std::uint8_t {
  changed_seconds,
  changed_nanoseconds,
  modified_seconds,
  modified_nanoseconds,
  device,
  inode,
  file_mode,
  owner,
  group,
  file_size,
  field_count
};
constexpr std::uint32_t name_length_mask = 0xFFF;
constexpr std::uint32_t has_more_flags = 0x4000;

/// Its functions throw `std::out_of_range` at the end of the bytes.
class Parser {
 public:
  Parser(std::string_view bytes, std::size_t id_bytes) : bytes_{bytes}, id_bytes_{id_bytes} {}

  std::vector<Entry> entries() {
    const std::uint32_t version = number(4, 4);
    std::vector<Entry> found;
    found.reserve(std::min<std::size_t>(number(8, 4), bytes_.size() / min_entry_bytes));
    for (std::uint32_t left = number(8, 4); left > 0; --left)
      found.push_back(entry(version, found.empty() ? std::string_view{} : found.back().path));
    return found;
  }

 private:
  [[nodiscard]] std::uint32_t number(std::size_t offset, std::size_t size) const {
    std::uint32_t value = 0;
    for (std::size_t i = 0; i < size; ++i)
      value = value << 8U | static_cast<unsigned char>(bytes_.at(offset + i));
    return value;
  }

  Entry entry(std::uint32_t version, std::string_view previous) {
    const std::size_t start = at_;
    const auto field = [&](Field which) { return number(start + std::size_t{4} * which, 4); };
    Entry found{.mode = field(file_mode),
                .size = field(file_size),
                .modified = std::int64_t{field(modified_seconds)} * 1'000'000'000 +
                            field(modified_nanoseconds),
                .offset = start};
    at_ += std::size_t{4} * field_count;
    found.blob.resize(2 * id_bytes_);
    boost::algorithm::hex_lower(bytes_.substr(at_, id_bytes_), found.blob.begin());
    at_ += id_bytes_;
    const std::uint32_t flags = number(std::exchange(at_, at_ + 2), 2);
    found.flags = flags & ~name_length_mask;
    if ((flags & has_more_flags) != 0) found.flags |= number(std::exchange(at_, at_ + 2), 2) << 16U;
    if (version == 4) found.path = previous.substr(0, previous.size() - dropped_bytes());
    const std::string_view name = bytes_.substr(at_, bytes_.find('\0', at_) - at_);
    found.path += name;
    at_ += name.size() + 1;
    if (version != 4) at_ = start + (at_ - start + 7) / 8 * 8;
    if (std::min<std::size_t>(found.path.size(), name_length_mask) != (flags & name_length_mask))
      throw std::out_of_range{"the ids have another length"};
    path_bytes_ += found.path.size();
    if (path_bytes_ > std::min(max_path_bytes_per_byte * bytes_.size(), max_index_bytes))
      throw std::out_of_range{"the paths are too long"};
    return found;
  }

  /// How much of the previous entry's path this one does not share.
  std::size_t dropped_bytes() {
    std::uint32_t byte = number(at_++, 1);
    std::size_t count = byte & 127U;
    while (byte > 127) {
      byte = number(at_++, 1);
      count = (count + 1) << 7U | (byte & 127U);
    }
    return count;
  }

  std::string_view bytes_;
  std::size_t id_bytes_;
  std::size_t at_ = header_bytes;
  std::size_t path_bytes_ = 0;
};

/// Returns whether the entry needed it.
bool note_anew(std::string& bytes, const Entry& entry, const std::string& file) {
  struct stat status{};
  if (::lstat(file.c_str(), &status) != 0 || nanoseconds_of(status.st_mtim) != entry.modified ||
      !entry.has_size(status.st_size))
    return false;
  const auto set = [&](Field which, auto value) {
    boost::endian::store_big_u32(
        reinterpret_cast<unsigned char*>(&bytes.at(entry.offset + std::size_t{4} * which)),
        static_cast<std::uint32_t>(value));
  };
  set(changed_seconds, status.st_ctim.tv_sec);
  set(changed_nanoseconds, status.st_ctim.tv_nsec);
  set(device, status.st_dev);
  set(inode, status.st_ino);
  return true;
}

void renew_checksum(std::string& bytes, std::size_t digits) {
  bytes.resize(bytes.size() - digits / 2);
  bytes += boost::algorithm::unhex(digits == 40 ? sha1({bytes}) : sha256({bytes}));
}

}  // namespace

GitIndex::GitIndex(std::string_view bytes) {
  if (!bytes.starts_with("DIRC")) return;
  // Only the repository's config says whether its ids are SHA-1 or SHA-256.
  for (const std::size_t id_bytes : {20, 32}) {
    try {
      entries_ = Parser{bytes, id_bytes}.entries();
      return;
    } catch (const std::out_of_range&) {
      continue;
    }
  }
}

GitIndex GitIndex::of(const fs::path& working_tree) {
  return GitIndex{read_regular_file(git_folder_of(working_tree) / "index", max_index_bytes)};
}

const Entry* GitIndex::find(std::string_view path) const {
  const auto found = std::ranges::lower_bound(entries_, path, std::less{}, &Entry::path);
  return found != entries_.end() && found->path == path ? &*found : nullptr;
}

bool GitIndex::tracks_in(std::string_view folder) const {
  const std::string start = std::string{folder} + '/';
  const auto found = std::ranges::lower_bound(entries_, start, {}, &Entry::path);
  return found != entries_.end() && found->path.starts_with(start);
}

bool may_track(const fs::path& working_tree, std::string_view path) {
  const std::string bytes =
      read_regular_file(git_folder_of(working_tree) / "index", max_index_bytes);
  const std::string entry_end = std::string{path} + '\0';
  // Version 4 leaves out what a path shares with the one before it.
  return bytes.starts_with(std::string_view{"DIRC\0\0\0\4", 8}) ||
         ::memmem(bytes.data(), bytes.size(), entry_end.data(), entry_end.size()) != nullptr;
}

std::string staged_digest(std::string_view index_bytes) {
  const GitIndex index{index_bytes};
  if (index.entries().empty()) return sha1({index_bytes});
  std::string text;
  for (const Entry& entry : index.entries()) {
    fmt::format_to(std::back_inserter(text), "{} {} {} {}{}", entry.mode, entry.flags, entry.blob,
                   entry.path, '\0');
  }
  return sha1({text});
}

/// A linked worktree's folder names it in `gitdir`, and a submodule's in its config.
fs::path working_tree_for(const fs::path& git_folder) {
  const std::string pointer = read_regular_file(git_folder / "gitdir", 4096);
  if (!pointer.empty()) return (git_folder / trimmed(pointer)).lexically_normal().parent_path();
  const std::string config = read_regular_file(git_folder / "config", 65'536);
  for (std::string_view line : lines_of(config)) {
    if (trimmed(take_field(line, "=")) == "worktree")
      return (git_folder / trimmed(line)).lexically_normal();
  }
  return git_folder.parent_path();
}

void note_moved_files(const std::string& file, std::span<const std::string> moved) {
  const std::string lock = file + ".lock";
  // Git's own lock would stay behind after a crash, and stop the user's next command.
  const std::string draft = file + ".tenter";
  struct stat read{};
  if (::lstat(file.c_str(), &read) != 0) return;
  std::string bytes = read_regular_file(file, max_index_bytes);
  const GitIndex index{bytes};
  const std::string top = working_tree_for(fs::path{file}.parent_path()).native() + '/';
  bool has_changed = false;
  for (const std::string& path : moved) {
    const Entry* entry = path.starts_with(top) ? index.find(path.substr(top.size())) : nullptr;
    if (entry) has_changed |= note_anew(bytes, *entry, path);
  }
  if (!has_changed) return;
  renew_checksum(bytes, index.entries().front().blob.size());

  ::unlink(draft.c_str());
  const Descriptor out{::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)};
  std::string_view unwritten = bytes;
  out.write_all(unwritten);
  // Git compares the content of files that are as new as the index, so its time must stay.
  const std::array times{read.st_atim, read.st_mtim};
  struct stat now{};
  const bool is_ready = ::fchmod(out.get(), read.st_mode & ALLPERMS) == 0 &&
                        ::futimens(out.get(), times.data()) == 0 && ::fsync(out.get()) == 0 &&
                        ::access(lock.c_str(), F_OK) != 0 && ::lstat(file.c_str(), &now) == 0 &&
                        now.st_ino == read.st_ino;
  if (!is_ready || ::rename(draft.c_str(), file.c_str()) != 0) ::unlink(draft.c_str());
}

}  // namespace tenter
