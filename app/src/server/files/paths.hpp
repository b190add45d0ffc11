#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include <tenter/agent/agent.hpp>
#include <tenter/io/files.hpp>
#include <tenter/io/path.hpp>

#include "rules/path_pattern.hpp"

// The paths that clients name, and how they are kept inside a workspace.

namespace tenter::app {

/// Without `.` and repeated slashes; empty for the workspace itself. Throws `std::invalid_argument`
/// for one that is absolute, too long, or has `..`.
std::string plain_path(std::string_view given);

/// Follows symlinks, and throws 403 if they lead out. It looks at nothing outside. Blocks.
ResolvedPath resolve_inside(const std::filesystem::path& workspace, std::string_view path);

/// The same for a path as the client gave it, and as a `plain_path`. Blocks.
std::string real_path(const std::filesystem::path& workspace, std::string_view given);

/// As `open_parent`, which follows no symlink. No descriptor if there is no such folder. Blocks.
Descriptor find_parent(const ResolvedPath& path);

/// Opens `path`, which lies in `parent`. No descriptor unless it is a regular file. Blocks.
Descriptor find_file(const Descriptor& parent, const std::filesystem::path& path);

/// Throws for `errno`, as the client's business if the file's mode is the cause.
[[noreturn]] void throw_file_error(std::string_view path, int error = errno);

/// The operator's `Read` deny rules. What the model may not read does not leave by these routes.
class ReadDenials {
 public:
  explicit ReadDenials(const Agent& agent);

  [[nodiscard]] bool cover(const ResolvedPath& path) const;

 private:
  std::vector<PathPattern> patterns_;
};

}  // namespace tenter::app
