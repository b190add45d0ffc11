#pragma once

#include <filesystem>
#include <memory>
#include <optional>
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

/// For one command with all that it starts. The one that passes a limit is ended.
struct CommandLimits {
  /// 0: three quarters of the machine's, up to 16 GiB; if `strict`, half, up to 8 GiB.
  std::uint64_t memory_mib = 0;
  /// Threads count too.
  std::uint64_t processes = 4096;
  std::uint64_t written_mib = 32'768;
};

/// Its paths are absolute. One that does not exist is passed over.
struct SandboxOptions {
  SandboxMode mode = SandboxMode::automatic;
  /// Shows nothing of the user's: no toolchain, configuration or cache, and no repository around
  /// the workspace.
  bool strict = false;
  /// Absent: commands reach the hosts that are allowed, through Tenter's proxy. True: they share
  /// the machine's network. False: they have only a loopback of their own.
  std::optional<bool> network;
  /// These show even inside what is hidden.
  std::vector<std::filesystem::path> readable;
  /// Beside the workspace and the session's own `/tmp`.
  std::vector<std::filesystem::path> writable;
  /// Beside `/run` and the user's credentials. Name the folder of the journal here.
  std::vector<std::filesystem::path> hidden;
  /// Beside the workspace's settings and git's hooks and config.
  std::vector<std::filesystem::path> read_only;
  /// Such as `example.com`, `*.example.org` or `localhost:5432`. They hold for `web_fetch` too, in
  /// every mode.
  std::vector<std::string> allowed_hosts;
  std::vector<std::string> denied_hosts;
  CommandLimits limits;
  /// Holds what commands add to package caches. Empty: `tenter` in the user's cache folder.
  std::filesystem::path cache_folder;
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
  /// Blocks. Throws `std::invalid_argument` for a bad host, and with `SandboxMode::on` if
  /// bubblewrap cannot run here.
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
