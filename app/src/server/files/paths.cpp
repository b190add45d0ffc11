#include "server/files/paths.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>

#include <fmt/format.h>

#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>
#include <tenter/tools/files.hpp>

#include "assembly/assembly.hpp"
#include "permission/rule_book.hpp"
#include "server/http/message.hpp"

namespace tenter::app {
namespace {

/// Leaves room for the workspace's own path within the kernel's 4,096.
constexpr std::size_t max_path_bytes = 3000;

[[noreturn]] void reject(std::string_view path, std::string_view why) {
  throw std::invalid_argument{fmt::format("the path \"{}\" {}", preview(path), why)};
}

}  // namespace

std::string plain_path(std::string_view given) {
  if (given.size() > max_path_bytes) reject(given, "is over 3000 bytes; use a shorter one");
  if (given.starts_with('/')) reject(given, "is absolute; give it from the workspace's top");
  if (given.find('\0') != std::string_view::npos) reject(given, "has a NUL; use another");
  std::string path;
  for (std::string_view rest = given; !rest.empty();) {
    const std::string_view name = take_field(rest, "/");
    if (name == "..") reject(given, "has \"..\" in it; give it from the workspace's top");
    if (name.size() > NAME_MAX) reject(given, "has a name of over 255 bytes; use a shorter one");
    if (name.empty() || name == ".") continue;
    if (!path.empty()) path += '/';
    path += name;
  }
  return path;
}

ResolvedPath resolve_inside(const std::filesystem::path& workspace, std::string_view path) {
  ResolvedPath resolved = resolve_path(workspace, path, true);
  if (resolved.inside_workspace()) return resolved;
  throw HttpError{403,
                  fmt::format("a symlink leads {} out of the workspace; delete the link, or use "
                              "another path",
                              preview(path)),
                  {},
                  "outside_workspace"};
}

std::string real_path(const std::filesystem::path& workspace, std::string_view given) {
  return plain_path(resolve_inside(workspace, plain_path(given)).relative().native());
}

Descriptor find_parent(const ResolvedPath& path) {
  try {
    return open_parent(path, Missing::fail);
  } catch (const std::system_error& error) {
    if (error.code().value() == ENOENT) return {};
    throw_file_error(path.relative().native(), error.code().value());
  } catch (const std::runtime_error&) {
    return {};
  }
}

Descriptor find_file(const Descriptor& parent, const std::filesystem::path& path) {
  if (!parent) return {};
  // Without O_NONBLOCK, opening a FIFO would wait for a writer.
  Descriptor file{::openat(parent.get(), path.filename().c_str(),
                           O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)};
  if (!file && (errno == ENOENT || errno == ELOOP || errno == ENXIO)) return {};
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0) throw_file_error(path.native());
  return S_ISREG(status.st_mode) ? std::move(file) : Descriptor{};
}

void throw_file_error(std::string_view path, int error) {
  if (error != EACCES) throw_errno(printable_line(path), error);
  throw HttpError{409, fmt::format("the mode of {} or of its folder forbids that; have the "
                                   "session run chmod",
                                   preview(path))};
}

ReadDenials::ReadDenials(const Agent& agent) {
  for (const PermissionRule& rule : detail::RuleBook::of(policy_of(agent).guard()).deny) {
    if (rule.read_path()) patterns_.push_back(*rule.read_path());
  }
}

bool ReadDenials::cover(const ResolvedPath& path) const {
  return std::ranges::any_of(patterns_, [&](const PathPattern& pattern) {
    const auto catches = [&](const auto& name) { return pattern.catches(name, path.root); };
    return catches(path.real) || std::ranges::any_of(path.aliases, catches);
  });
}

}  // namespace tenter::app
