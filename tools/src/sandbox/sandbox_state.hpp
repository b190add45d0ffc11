#pragma once

#include <atomic>
#include <mutex>

#include <tenter/tools/sandbox.hpp>

#include "network/host_router.hpp"
#include "sandbox/temp_folders.hpp"
#include "sandbox/toolchains.hpp"

namespace tenter::detail {

class SandboxState {
 public:
  explicit SandboxState(SandboxOptions given);

  /// Null if the sandbox is off.
  static SandboxState* of(const Sandbox& sandbox) {
    SandboxState* state = sandbox.state_.get();
    return state && state->options.mode != SandboxMode::off ? state : nullptr;
  }
  /// Also of one that is off, for what it says of the network. Null if that says nothing.
  static const SandboxState* settings_of(const Sandbox& sandbox) { return sandbox.state_.get(); }

  /// Blocks the first time. Empty if bubblewrap works.
  const std::string& obstacle();
  [[nodiscard]] bool is_known_to_work() const { return works_; }
  /// The words that start bubblewrap, once `obstacle` has found nothing.
  [[nodiscard]] std::vector<std::string> isolation(bool keeps_network) const;
  /// Whether it has `--bind-fd`, which came with 0.10 and with security updates of older versions.
  [[nodiscard]] bool binds_descriptors() const { return binds_descriptors_; }

  using Toolchains = std::shared_ptr<const std::vector<Toolchain>>;
  /// They are looked for anew from time to time. Blocks.
  Toolchains toolchains();
  /// The latest of those.
  Toolchains known_toolchains() const;

  /// With its symlinks resolved.
  const SandboxOptions options;
  const HostLists hosts;
  std::shared_ptr<TempFolders> temp_folders = std::make_shared<TempFolders>();

 private:
  std::once_flag tried_;
  std::filesystem::path program_;
  std::string obstacle_;
  bool binds_descriptors_ = false;
  std::atomic<bool> works_ = false;

  mutable std::mutex mutex_;
  Toolchains toolchains_ = std::make_shared<const std::vector<Toolchain>>();
  /// The variables for which they were found.
  std::vector<std::string> environment_;
  std::chrono::steady_clock::time_point expiry_;
};

}  // namespace tenter::detail
