#include "server/files/tree_walk.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <climits>

#include <fmt/format.h>

#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>

#include "server/files/paths.hpp"
#include "server/http/message.hpp"

namespace tenter::app {
namespace {

constexpr std::size_t names_at_a_time = 10'000;

std::string target_of(const Descriptor& folder, const std::string& name) {
  std::array<char, PATH_MAX> target{};
  const auto size = ::readlinkat(folder.get(), name.c_str(), target.data(), target.size());
  return {target.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
}

}  // namespace

TreeWalk::TreeWalk(std::filesystem::path workspace, const std::string& folder,
                   std::string_view after, std::size_t max_depth)
    : workspace_{std::move(workspace)}, max_depth_{max_depth} {
  levels_.push_back({folder.empty() ? "" : folder + '/'});
  enter_level();
  if (!folder_) {
    throw HttpError{404, folder.empty() ? "the session's workspace has been removed"
                                        : fmt::format("there is no folder {}", preview(folder))};
  }
  if (after.empty()) return;
  if (!after.starts_with(levels_[0].prefix))
    throw std::invalid_argument{"after must be the next of a page of this same listing"};
  for (after.remove_prefix(levels_[0].prefix.size()); !after.empty();) {
    levels_.back().last = take_field(after, "/");
    if (levels_.size() == max_depth_) break;
    levels_.push_back({levels_.back().prefix + levels_.back().last + '/'});
  }
  enter_level();
}

std::optional<FileEntry> TreeWalk::next() {
  while (!levels_.empty()) {
    Level& level = levels_.back();
    if (folder_ && level.ahead.empty() && !level.has_all) read_names();
    if (!folder_ || level.ahead.empty()) {
      levels_.pop_back();
      if (!levels_.empty()) enter_level();
      continue;
    }
    level.last = std::move(level.ahead.extract(level.ahead.begin()).value());
    FileEntry entry{level.prefix + level.last};
    if (entry.path.size() >= PATH_MAX)
      throw HttpError{409, fmt::format("{}… is nested too deeply; delete it", preview(entry.path))};
    if (::fstatat(folder_.get(), level.last.c_str(), &entry.status, AT_SYMLINK_NOFOLLOW) != 0) {
      if (errno == ENOENT) continue;
      throw_file_error(entry.path);
    }
    if (S_ISLNK(entry.status.st_mode)) entry.target = target_of(folder_, level.last);
    if (S_ISDIR(entry.status.st_mode) && levels_.size() < max_depth_) {
      levels_.push_back({entry.path + '/'});
      enter_level();
    }
    return entry;
  }
  return std::nullopt;
}

Descriptor TreeWalk::open_file() const {
  return find_file(folder_, levels_.back().prefix + levels_.back().last);
}

void TreeWalk::enter_level() {
  // Any name will do, to ask for its parent.
  folder_ = find_parent({workspace_, workspace_ / levels_.back().prefix / "name"});
}

void TreeWalk::read_names() {
  Level& level = levels_.back();
  Descriptor opened{::openat(folder_.get(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  const std::unique_ptr<DIR, int (*)(DIR*)> names{opened ? ::fdopendir(opened.get()) : nullptr,
                                                  ::closedir};
  if (!names) throw_file_error(level.prefix);
  std::ignore = opened.release();
  level.has_all = true;
  for (errno = 0; const dirent* found = ::readdir(names.get()); errno = 0) {
    const std::string_view name = found->d_name;
    if (name == "." || name == ".." || name <= level.last) continue;
    level.ahead.emplace(name);
    if (level.ahead.size() <= names_at_a_time) continue;
    level.ahead.erase(std::prev(level.ahead.end()));
    level.has_all = false;
  }
  if (errno != 0) throw_file_error(level.prefix);
}

}  // namespace tenter::app
