#pragma once

#include <sys/stat.h>

#include "fork/path_map.hpp"

// The folder that a fork goes into. All of this blocks, and throws `std::invalid_argument` for one
// that will not do.
namespace tenter {

/// As a `Workspace` would have it, though it need not exist.
std::filesystem::path destination_named(const std::filesystem::path& given);

/// The original must be there, and the destination outside it, and missing or empty.
void require_usable(const PathMap& paths);

class ForkFolder {
 public:
  /// Creates what is missing of it.
  explicit ForkFolder(std::filesystem::path folder);

  /// 0 unless the folder was there already.
  [[nodiscard]] mode_t own_mode() const { return own_mode_; }
  /// Leaves things as they were found.
  void remove() const;

 private:
  std::filesystem::path folder_;
  mode_t own_mode_;
  /// The innermost folder that was there already.
  std::filesystem::path found_;
};

}  // namespace tenter
