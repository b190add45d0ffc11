#pragma once

#include <filesystem>
#include <memory>
#include <vector>

namespace tenter {

enum class SandboxMode {
  /// `auto`: where bubblewrap cannot run, warn, and run commands unconfined.
  automatic,
  on,
  off,
};

/// Its paths are absolute. One that does not exist is passed over.
struct SandboxOptions {
  SandboxMode mode = SandboxMode::automatic;
  /// Shows only system folders, `readable`, `writable` and the workspace, rather than all files.
  bool strict = false;
  bool network = false;
  /// These show even inside what is hidden.
  std::vector<std::filesystem::path> readable;
  /// Beside the workspace and the session's own `/tmp`.
  std::vector<std::filesystem::path> writable;
  /// Beside `/run` and the user's credentials. Name the folder of the journal here.
  std::vector<std::filesystem::path> hidden;
  /// Beside the workspace's settings and git's hooks and config.
  std::vector<std::filesystem::path> read_only;
};

namespace detail {
class SandboxState;
}  // namespace detail

/// Confines commands and formatters with bubblewrap. Copies are the same sandbox, which serves any
/// number of sessions and workspaces. The last copy to go removes their temporary files, and blocks
/// meanwhile.
class Sandbox {
 public:
  /// Confines nothing.
  Sandbox() = default;
  /// Blocks. With `SandboxMode::on`, throws `std::invalid_argument` if bubblewrap cannot run here.
  explicit Sandbox(SandboxOptions options);

 private:
  friend class detail::SandboxState;

  std::shared_ptr<detail::SandboxState> state_;
};

}  // namespace tenter
