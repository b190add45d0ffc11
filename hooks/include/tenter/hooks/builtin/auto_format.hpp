#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <tenter/hooks/hook.hpp>
#include <tenter/tools/sandbox.hpp>

namespace tenter {

struct Formatter {
  /// A gitignore pattern, such as `*.{c,h}`.
  std::string glob;
  /// Formats a file in place; its path is appended. The program is looked for in
  /// `node_modules/.bin`, from the file's folder up to the workspace, and then on `PATH`.
  std::vector<std::string> command;
  /// Pass over it quietly where it is not installed, rather than report that.
  bool optional = false;
  /// Stands in for the workspace as the folder where the glob starts and the command runs. It is
  /// the workspace or a folder above it, with symlinks resolved; or empty.
  std::filesystem::path folder;
};

struct FormatOptions {
  /// For one file. All the files of a call get 10 seconds more than this.
  Duration timeout = std::chrono::seconds{20};
  /// Formatters run the repository's configuration and plugins. `Sandbox::none()` lets them run
  /// free.
  Sandbox sandbox;
};

/// Prettier, clang-format, ruff, gofmt and rustfmt, each optional. They follow the project's
/// excludes, and rustfmt the edition of the file's crate.
std::vector<Formatter> default_formatters();

/// `auto_format`: runs the first matching formatter on each file that a call wrote, and tells the
/// model if that changed the file. One that is missing, fails or is too slow leaves the file
/// as it was written. Throws `std::invalid_argument` for a bad glob or an empty command.
Hook auto_format_hook(const std::vector<Formatter>& formatters = default_formatters(),
                      const FormatOptions& options = {});

}  // namespace tenter
