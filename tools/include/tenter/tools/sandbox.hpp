#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include <tenter/io/process.hpp>
#include <tenter/tools/invocation.hpp>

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
  /// The process's one sandbox with the default options. It costs nothing until a command runs.
  Sandbox();
  /// Blocks. With `SandboxMode::on`, throws `std::invalid_argument` if bubblewrap cannot run here.
  explicit Sandbox(SandboxOptions options);
  /// The same, but each session keeps the `/tmp` that it has in `earlier`.
  Sandbox(SandboxOptions options, const Sandbox& earlier);

  /// Confines nothing.
  static Sandbox none() { return Sandbox{{.mode = SandboxMode::off}}; }

 private:
  friend class detail::SandboxState;

  std::shared_ptr<detail::SandboxState> state_;
};

/// `allow_listed_environment`, with a mark by which the processes of `call` are found after a
/// crash.
std::vector<std::string> environment_for(const Invocation& call,
                                         std::span<const std::string> extra = {});

/// `run_process` for `call`, with its directory as the workspace; inside the sandbox, if that is
/// active.
Task<ProcessResult> run_confined(const Sandbox& sandbox, const Invocation& call,
                                 ProcessOptions process);
/// If `output` suggests that the sandbox stood in the way: says so, and names the setting.
std::string sandbox_advice(const Sandbox& sandbox, const Invocation& call, std::string_view output,
                           bool failed);

}  // namespace tenter
