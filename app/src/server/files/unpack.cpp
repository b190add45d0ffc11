#include "server/files/unpack.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <climits>

#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "posix/regular_file.hpp"
#include "server/files/paths.hpp"
#include "server/files/staging.hpp"
#include "server/files/tar_reader.hpp"

namespace tenter::app {
namespace {

namespace fs = std::filesystem;
using Kind = Upload::Kind;

constexpr std::size_t max_entries = 200'000;
constexpr std::size_t max_name_bytes = std::size_t{32} << 20U;
/// An archive may unpack to this much, or to so many times its own size.
constexpr std::size_t always_plausible_bytes = std::size_t{1} << 30U;
constexpr std::size_t max_ratio = 100;
constexpr std::size_t buffer_bytes = 262'144;

[[noreturn]] void reject(const TarEntry& entry, std::string_view why) {
  throw std::invalid_argument{fmt::format("the archive's entry {} {}", preview(entry.path), why)};
}

Kind kind_of(const TarEntry& entry) {
  if (entry.is_hard_link || S_ISREG(entry.mode)) return Kind::file;
  if (S_ISDIR(entry.mode)) return Kind::folder;
  if (!S_ISLNK(entry.mode)) reject(entry, "is a device, a pipe or a socket; leave it out");
  if (entry.target.empty() || entry.target.size() >= PATH_MAX)
    reject(entry, "is a symlink whose target is empty or too long; leave it out");
  return Kind::symlink;
}

class Unpacker {
 public:
  Unpacker(const fs::path& folder, std::string prefix, const FileLimits& limits)
      : result_{{folder}}, prefix_{std::move(prefix)}, limits_{limits} {}

  /// After this, every folder above an entry is known to be a folder, and so no symlink.
  void check(const TarEntry& entry) {
    Upload& upload = result_.upload;
    const std::string path = place_of(entry.path);
    Kind kind = kind_of(entry);
    std::uint64_t size = kind == Kind::file ? entry.size : 0;
    if (entry.is_hard_link) {
      const auto original = upload.entries.find(place_of(entry.target));
      if (original == upload.entries.end() || original->second == Kind::folder)
        reject(entry, "is a hard link to no earlier file of the archive; pack that file too");
      kind = original->second;
      size = sizes_[original->first];
    }
    if (!path.empty()) {
      upload.add(path, kind);
      sizes_[upload.entries.find(path)->first] = size;
    } else if (kind != Kind::folder) {
      reject(entry, "has no name; leave it out");
    }
    name_bytes_ += entry.target.size();
    require_within_limits(entry, size);
  }

  void create_folders() {
    const fs::path& top = result_.upload.folder;
    create_directory(top);
    top_ = Descriptor{::open(top.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)};
    // Each entry takes a block of the disk, even an empty folder.
    require_room(top_, result_.bytes + result_.upload.entries.size() * 4096);
    for (const auto& [path, kind] : result_.upload.entries) {
      if (kind == Kind::folder) require(::mkdirat(top_.get(), path.c_str(), 0777));
    }
  }

  /// Of two entries with one name, the later counts, as in tar.
  void write(const TarEntry& entry, TarReader& reader) {
    const std::string path = place_of(entry.path);
    const Kind kind = kind_of(entry);
    if (kind == Kind::folder || (entry.is_hard_link && place_of(entry.target) == path)) return;
    ::unlinkat(top_.get(), path.c_str(), 0);
    if (entry.is_hard_link) {
      require(::linkat(top_.get(), place_of(entry.target).c_str(), top_.get(), path.c_str(), 0));
    } else if (kind == Kind::symlink) {
      require(::symlinkat(entry.target.c_str(), top_.get(), path.c_str()));
    } else {
      write_file(entry, path, reader);
    }
  }

  Unpacked take() && { return std::move(result_); }

 private:
  static void require(int result) {
    if (result < 0) throw_errno("cannot unpack an archive");
  }

  [[nodiscard]] std::string place_of(const std::string& name) const {
    return plain_path(prefix_.empty() ? name : prefix_ + '/' + plain_path(name));
  }

  void require_within_limits(const TarEntry& entry, std::uint64_t size) {
    if (size > limits_.max_file_bytes) {
      throw HttpError{413, fmt::format("the archive's file {} is over {} bytes; leave it out",
                                       preview(entry.path), limits_.max_file_bytes)};
    }
    result_.bytes += size;
    if (result_.bytes > limits_.max_archive_bytes) throw_unpacks_past(limits_.max_archive_bytes);
    const Upload& upload = result_.upload;
    if (std::max(++headers_, upload.entries.size()) > max_entries ||
        name_bytes_ + upload.path_bytes > max_name_bytes) {
      throw HttpError{413,
                      "the archive has over 200,000 entries, or over 32 MiB of names; send it "
                      "in parts"};
    }
  }

  void write_file(const TarEntry& entry, const std::string& path, TarReader& reader) {
    const Descriptor file{
        ::openat(top_.get(), path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)};
    require(file.get());
    for (auto bytes = reader.read_some(buffer_); !bytes.empty();
         bytes = reader.read_some(buffer_)) {
      require_room(file, bytes.size());
      file.write_all(bytes);
    }
    // A sparse file may end in a hole.
    require(::ftruncate(file.get(), static_cast<off_t>(entry.size)));
    require(::fchmod(file.get(), (entry.mode & 0755U) | 0600U));
    set_modified_time(file, entry.modified);
  }

  Unpacked result_;
  std::string prefix_;
  const FileLimits& limits_;
  std::size_t headers_ = 0;
  std::size_t name_bytes_ = 0;
  /// A hard link counts as much as its file, since a download gives both in full.
  std::map<std::string_view, std::uint64_t> sizes_;
  Descriptor top_;
  std::vector<char> buffer_ = std::vector<char>(buffer_bytes);
};

}  // namespace

Unpacked unpack_archive(const fs::path& archive, const fs::path& folder, const std::string& prefix,
                        FileLimits limits) {
  // Just to read a small bomb up to the full limit would take many seconds.
  limits.max_archive_bytes = std::min(
      limits.max_archive_bytes, std::max(always_plausible_bytes, max_ratio * file_size(archive)));
  Unpacker unpacker{folder, prefix, limits};
  for (TarReader reader{archive, limits.max_archive_bytes}; const auto entry = reader.next();)
    unpacker.check(*entry);
  unpacker.create_folders();
  for (TarReader reader{archive, limits.max_archive_bytes}; const auto entry = reader.next();)
    unpacker.write(*entry, reader);
  return std::move(unpacker).take();
}

}  // namespace tenter::app
