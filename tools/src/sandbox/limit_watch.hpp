#pragma once

#include <sys/types.h>

#include <tenter/tools/sandbox.hpp>

#include "sandbox/cgroup.hpp"

namespace tenter {

/// For a `CommandLimits::memory_mib` of 0.
std::uint64_t usual_memory_mib(bool is_strict);

/// Holds one sandboxed command to its limits. The kernel does so where it can, by a cgroup and by
/// resource limits; the rest is measured while the command runs. All but `prepare_child` block.
class LimitWatch {
 public:
  LimitWatch(const SandboxOptions& options, std::string tenant,
             const std::filesystem::path& temp_folder);
  LimitWatch(const LimitWatch&) = delete;
  LimitWatch& operator=(const LimitWatch&) = delete;
  ~LimitWatch();

  /// The words that go before the program, inside the sandbox.
  [[nodiscard]] std::vector<std::string> launcher() const;
  /// As in `Supervision`.
  [[nodiscard]] bool prepare_child() const;
  bool keeps_limits(pid_t bubblewrap);

  /// Afterwards, for the model: the limit that ended it, if one did.
  [[nodiscard]] std::string note_on(const ProcessResult& result) const;

  struct Usage {
    std::uint64_t memory = 0;
    std::uint64_t processes = 0;
    std::uint64_t written = 0;
  };

 private:
  enum class Limit { none, memory, processes, written, tenants_share };

  [[nodiscard]] Usage measure(const std::filesystem::path& root, bool is_exact) const;
  [[nodiscard]] bool is_past_tenants_share(const Usage& usage) const;

  Usage limits_;
  std::string tenant_;
  /// Empty if the temp folder is on a disk.
  std::filesystem::path temp_in_memory_;
  std::unique_ptr<Cgroup> cgroup_;
  Limit passed_ = Limit::none;
};

}  // namespace tenter
