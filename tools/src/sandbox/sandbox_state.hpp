#pragma once

#include <atomic>
#include <mutex>

#include <tenter/tools/sandbox.hpp>

#include "sandbox/temp_folders.hpp"

namespace tenter::detail {

class SandboxState {
 public:
  explicit SandboxState(SandboxOptions given);

  /// Null if the sandbox is off.
  static SandboxState* of(const Sandbox& sandbox) { return sandbox.state_.get(); }

  /// Blocks the first time. Empty if bubblewrap works.
  const std::string& obstacle();
  [[nodiscard]] bool is_known_to_work() const { return works_; }

  /// With its symlinks resolved.
  const SandboxOptions options;
  /// Set once `obstacle` has found nothing.
  std::filesystem::path program;
  std::vector<std::filesystem::path> concealed_programs;
  std::shared_ptr<TempFolders> temp_folders = std::make_shared<TempFolders>();

 private:
  std::once_flag tried_;
  std::string obstacle_;
  std::atomic<bool> works_ = false;
};

}  // namespace tenter::detail
