#include "server/files/workspace_files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <boost/algorithm/hex.hpp>
#include <fmt/format.h>

#include <tenter/io/text.hpp>
#include <tenter/io/time_text.hpp>

#include "async/blocking.hpp"
#include "server/files/file_response.hpp"
#include "server/files/paths.hpp"
#include "server/files/removal.hpp"
#include "server/files/staging.hpp"
#include "server/files/workspace_changes.hpp"

namespace tenter::app {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_page_size = 1000;

std::string file_path(std::string_view given) {
  std::string path = plain_path(given);
  if (path.empty()) throw std::invalid_argument{"that path is the workspace; name a file in it"};
  return path;
}

/// All zeros if nothing is there. Blocks.
struct stat status_in(const Descriptor& parent, const fs::path& path) {
  struct stat status{};
  if (parent) ::fstatat(parent.get(), path.filename().c_str(), &status, AT_SYMLINK_NOFOLLOW);
  return status;
}

/// Blocks.
mode_t mode_for(const ResolvedPath& path, std::optional<bool> is_executable) {
  const mode_t present = status_in(find_parent(path), path.real).st_mode;
  const mode_t mode = S_ISREG(present) ? (present & ACCESSPERMS) | S_IRUSR : 0644;
  if (!is_executable) return mode;
  return *is_executable ? mode | ((mode & 0444U) >> 2U) : mode & ~0111U;
}

/// A cursor is a path in hexadecimal, because a path need not be UTF-8.
std::string path_in(const std::string& cursor) {
  try {
    return plain_path(boost::algorithm::unhex(cursor));
  } catch (const std::exception&) {
    throw std::invalid_argument{"after must be the next of a page of this same listing"};
  }
}

std::string_view type_of(mode_t mode) {
  if (S_ISREG(mode)) return "file";
  if (S_ISDIR(mode)) return "folder";
  return S_ISLNK(mode) ? "symlink" : "other";
}

}  // namespace

Task<PutFile> put_file(const Services& services, fs::path workspace, std::string path,
                       ByteSource bytes, std::optional<bool> is_executable) {
  if (path.ends_with('/'))
    throw std::invalid_argument{"that path ends in a slash; add the file's name"};
  PutFile put;
  std::string& real = put.entry.path;
  real = co_await slow_blocking([&] { return file_path(real_path(workspace, path)); });
  const auto work = [&](const fs::path& staging) -> Task<> {
    Upload upload{staging};
    upload.add(real, Upload::Kind::file);
    const fs::path draft = staging / real;
    co_await slow_blocking([&] { create_directories(draft.parent_path()); });
    co_await receive_file(std::move(bytes), draft);
    co_await slow_blocking([&] {
      const ResolvedPath place{workspace, workspace / real};
      permissions(draft, static_cast<fs::perms>(mode_for(place, is_executable)));
      put.entry.status = lstat_of(draft);
    });
    put.is_new = co_await place_upload(services.agent, workspace, std::move(upload)) == 0;
  };
  co_await with_staging(services.workspace_root, work);
  co_return put;
}

Task<Response> send_file(const Services& services, fs::path workspace, std::string path) {
  path = file_path(path);
  co_await settle_workspace(services.agent, workspace);
  const ReadDenials denials{services.agent};
  co_return co_await slow_blocking([&] {
    const ResolvedPath resolved = resolve_inside(workspace, path);
    if (denials.cover(resolved)) {
      throw HttpError{403,
                      fmt::format("the operator's rules deny reading {}", preview(path)),
                      {},
                      "denied_by_rule"};
    }
    if (Descriptor file = find_file(find_parent(resolved), resolved.relative()))
      return file_response(std::move(file));
    throw HttpError{404, fmt::format("there is no file {}; see the listing", preview(path))};
  });
}

Task<> delete_file(const Services& services, fs::path workspace, std::string path,
                   bool is_recursive) {
  path = file_path(path);
  const auto work = [&](const fs::path& staging) -> Task<> {
    const auto lock = co_await lock_workspace(services.agent, workspace);
    co_await slow_blocking([&] {
      const fs::path name = fs::path{path}.filename();
      ResolvedPath place = resolve_inside(workspace, parent_of(path));
      place.real /= name;
      const Descriptor parent = find_parent(place);
      const mode_t mode = status_in(parent, name).st_mode;
      if (mode == 0)
        throw HttpError{404, fmt::format("there is no file {}; see the listing", preview(path))};
      if (S_ISDIR(mode) && is_recursive) return discard_folder(parent, name, staging);
      if (::unlinkat(parent.get(), name.c_str(), S_ISDIR(mode) ? AT_REMOVEDIR : 0) == 0)
        return flush_folder(parent);
      if (errno != ENOTEMPTY) throw_file_error(path);
      throw HttpError{
          409, fmt::format("{} is a folder that is not empty; add ?recursive=true", preview(path))};
    });
  };
  co_await with_staging(services.workspace_root, work);
}

Task<Page<FileEntry>> list_files(const Services& services, fs::path workspace, std::string folder,
                                 PageQuery page, std::size_t max_depth) {
  if (page.limit == 0 || page.limit > max_page_size)
    throw std::invalid_argument{"limit must be from 1 to 1000"};
  if (max_depth == 0) throw std::invalid_argument{"depth must be at least 1"};
  co_await settle_workspace(services.agent, workspace);
  const ReadDenials denials{services.agent};
  co_return co_await slow_blocking([&] {
    TreeWalk walk{workspace, real_path(workspace, folder), path_in(page.after), max_depth};
    Page<FileEntry> listed;
    while (auto entry = walk.next()) {
      if (listed.items.size() == page.limit) {
        listed.next = boost::algorithm::hex_lower(listed.items.back().path);
        break;
      }
      entry->is_denied = denials.cover({workspace, workspace / entry->path});
      listed.items.push_back(std::move(*entry));
    }
    return listed;
  });
}

json::object to_json(const FileEntry& entry) {
  const struct stat& status = entry.status;
  // An archive may give a file any time at all.
  const auto seconds = std::clamp<std::int64_t>(status.st_mtim.tv_sec, 0, UINT32_MAX);
  const auto modified = std::chrono::system_clock::from_time_t(seconds) +
                        std::chrono::nanoseconds{status.st_mtim.tv_nsec};
  json::object out{{"path", to_utf8(entry.path)},
                   {"type", type_of(status.st_mode)},
                   {"modified", iso_timestamp(modified)}};
  if (S_ISREG(status.st_mode))
    out.insert({{"size", status.st_size}, {"executable", (status.st_mode & S_IXUSR) != 0}});
  if (S_ISLNK(status.st_mode)) out["target"] = to_utf8(entry.target);
  if (entry.is_denied) out["denied"] = true;
  return out;
}

}  // namespace tenter::app
