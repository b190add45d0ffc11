#include "core/seen_files.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <stdexcept>

#include <fmt/format.h>

#include <tenter/io/files.hpp>
#include <tenter/tools/files.hpp>

#include "text/digest.hpp"

namespace tenter {
namespace {

/// A larger file is known by its size and its time of modification.
constexpr off_t max_hashed_bytes = off_t{1} << 20U;
constexpr std::size_t digest_digits = 32;
/// Some file systems keep times in steps of up to two seconds, and so miss a quick second change.
constexpr std::int64_t settling_nanoseconds = 2'000'000'000;

std::string digest_from_disk(const std::string& path, const struct stat& status) {
  try {
    const Descriptor file = open_for_reading({.root = "/", .real = path});
    if (status.st_size > max_hashed_bytes)
      return fmt::format("{} {}", status.st_size, nanoseconds_of(status.st_mtim));
    return sha256({file.read_all(max_hashed_bytes)}).substr(0, digest_digits);
  } catch (const std::runtime_error&) {
    return {};
  }
}

}  // namespace

std::optional<SeenFile> SeenFiles::find(const std::string& path) const {
  const std::scoped_lock lock{mutex_};
  const auto found = files_.find(path);
  return found == files_.end() ? std::nullopt : std::optional{found->second};
}

std::vector<SeenFile> SeenFiles::all() const {
  const std::scoped_lock lock{mutex_};
  std::vector<SeenFile> files;
  files.reserve(files_.size());
  for (const auto& [path, file] : files_) files.push_back(file);
  return files;
}

bool SeenFiles::empty() const {
  const std::scoped_lock lock{mutex_};
  return files_.empty();
}

void SeenFiles::update(const std::string& call_id, SeenFile file) {
  const std::scoped_lock lock{mutex_};
  SeenFile& known = files_[file.path];
  if (known == file) return;
  known = file;
  updates_.emplace_back(call_id, std::move(file));
}

std::vector<SeenFile> SeenFiles::take_updates(std::string_view call_id) {
  const std::scoped_lock lock{mutex_};
  std::vector<SeenFile> taken;
  for (auto& [caller, file] : updates_) {
    if (caller == call_id) taken.push_back(std::move(file));
  }
  std::erase_if(updates_, [&](const auto& update) { return update.first == call_id; });
  return taken;
}

void SeenFiles::restore(const std::vector<SeenFile>& files) {
  for (const SeenFile& file : files) {
    const std::scoped_lock lock{mutex_};
    files_.insert_or_assign(file.path, file);
  }
}

void SeenFiles::keep_unformatted(UnformattedFile file) {
  const std::scoped_lock lock{mutex_};
  std::erase_if(unformatted_, [&](const UnformattedFile& old) { return old.path == file.path; });
  unformatted_.push_back(std::move(file));
}

std::optional<UnformattedFile> SeenFiles::find_unformatted(const std::string& path) const {
  const std::scoped_lock lock{mutex_};
  const auto found = std::ranges::find(unformatted_, path, &UnformattedFile::path);
  return found == unformatted_.end() ? std::nullopt : std::optional{*found};
}

void SeenFiles::drop_unformatted() {
  const std::scoped_lock lock{mutex_};
  unformatted_ = std::vector<UnformattedFile>{};
}

std::string SeenFiles::digest_of(const std::string& path) {
  struct stat status{};
  if (::lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  const std::int64_t changed = nanoseconds_of(status.st_ctim);
  std::string summary = fmt::format("{} {} {}", status.st_ino, status.st_size, changed);
  std::unique_lock lock{mutex_};
  if (const auto cached = digests_.find(path);
      cached != digests_.end() && cached->second.status == summary)
    return cached->second.digest;
  lock.unlock();

  const bool has_settled = changed + settling_nanoseconds < file_clock_now();
  std::string digest = digest_from_disk(path, status);
  lock.lock();
  if (has_settled) digests_[path] = {std::move(summary), digest};
  return digest;
}

}  // namespace tenter
