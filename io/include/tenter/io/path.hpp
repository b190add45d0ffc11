#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace tenter {

/// Where a path that a model wrote really leads. All of its paths are absolute.
struct ResolvedPath {
  /// The workspace that it was resolved in.
  std::filesystem::path root;
  /// Free of `.`, `..` and symlinks. It need not exist.
  std::filesystem::path real;
  /// The other names that it went by on the way: one for each symlink followed.
  std::vector<std::filesystem::path> aliases;
  /// See `Workspace::fenced`.
  bool fenced = false;
  /// It lies in what the session's commands see as `/tmp`, and `root` is that folder.
  bool temporary = false;

  /// `real` as seen from `root`.
  [[nodiscard]] std::filesystem::path relative() const { return real.lexically_relative(root); }
  /// As the model can name it.
  [[nodiscard]] std::filesystem::path shown() const {
    return temporary ? "/tmp" / relative() : relative();
  }
  [[nodiscard]] bool inside_workspace() const { return *relative().begin() != ".."; }
};

/// How a name in a path is looked up.
enum class Accents {
  exact,
  /// If nothing has that very name, it stands for one that differs only in how its accents are
  /// stored, as a name from macOS may.
  any_form,
};

/// Follows `path` from `root`, which must be free of symlinks, as the kernel would. A `~` is only a
/// name. Blocks. Throws `std::invalid_argument` for what cannot be a path, and for a loop.
ResolvedPath resolve_path(const std::filesystem::path& root, std::string_view path,
                          bool fenced = false, Accents accents = Accents::exact);

}  // namespace tenter
