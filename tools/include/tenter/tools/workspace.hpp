#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string_view>

#include <tenter/io/path.hpp>

namespace tenter {

/// The folder that an agent works in. It is a plain value and holds no descriptor.
class Workspace {
 public:
  /// Blocks to resolve `root`. Throws `std::invalid_argument` unless that is a folder.
  explicit Workspace(const std::filesystem::path& root);

  /// Absolute, with symlinks resolved.
  [[nodiscard]] const std::filesystem::path& root() const { return *root_; }

  /// The same folder, for a machine that others share. Tools and guards take a path outside it as
  /// written, and never look at the disk there, so what they say reveals nothing.
  [[nodiscard]] Workspace fenced() const;

  /// Follows `path`, relative or absolute, as the kernel would, dangling symlinks included. A name
  /// is found with its accents composed or not.
  /// Blocks, so call it through `off_loop`. Throws `std::invalid_argument` for what cannot be a
  /// path, and for a loop of symlinks.
  [[nodiscard]] ResolvedPath resolve(std::string_view path) const;
  /// The same without blocking; nothing if it takes `resolve` to tell.
  [[nodiscard]] std::optional<ResolvedPath> resolve_cached(std::string_view path) const;

 private:
  /// Shared, because each tool of each of thousands of sessions has a copy.
  std::shared_ptr<const std::filesystem::path> root_;
  bool fenced_ = false;
};

}  // namespace tenter
