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

  /// `real` as seen from `root`.
  [[nodiscard]] std::filesystem::path relative() const { return real.lexically_relative(root); }
  [[nodiscard]] bool inside_workspace() const { return *relative().begin() != ".."; }
};

/// The folder that an agent works in. It is a plain value and holds no descriptor.
class Workspace {
 public:
  /// Blocks to resolve `root`. Throws `std::invalid_argument` unless that is a folder.
  explicit Workspace(const std::filesystem::path& root);

  /// Absolute, with symlinks resolved.
  [[nodiscard]] const std::filesystem::path& root() const { return root_; }

  /// The same folder, for a machine that others share. Tools and guards take a path outside it as
  /// written, and never look at the disk there, so what they say reveals nothing.
  [[nodiscard]] Workspace fenced() const;

  /// Follows `path`, relative or absolute, as the kernel would, dangling symlinks included.
  /// Blocks, so call it through `off_loop`. Throws `std::invalid_argument` for what cannot be a
  /// path, and for a loop of symlinks.
  [[nodiscard]] ResolvedPath resolve(std::string_view path) const;

 private:
  std::filesystem::path root_;
  bool fenced_ = false;
};

}  // namespace tenter
