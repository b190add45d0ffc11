#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <tenter/tools/sandbox.hpp>

#include "process/network_namespace.hpp"
#include "sandbox/cgroup.hpp"

namespace tenter {

/// For a `CommandLimits::memory_mib` of 0.
std::uint64_t usual_memory_mib(bool is_strict);

/// Holds one sandboxed command to its limits. The kernel does so where it can, by a cgroup and by
/// resource limits; the rest is measured while the command runs. All but the two for a child block.
class LimitWatch {
 public:
  LimitWatch(const SandboxOptions& options, std::string tenant,
             const std::filesystem::path& temp_folder);
  LimitWatch(const LimitWatch&) = delete;
  LimitWatch& operator=(const LimitWatch&) = delete;
  ~LimitWatch();

  /// As in `Supervision`.
  [[nodiscard]] bool prepare_child() const;
  /// After that, in a child that may make a user namespace.
  [[nodiscard]] bool set_resource_limits() const;
  /// Does the same for any other, at the cost of a program: the words that go before the command,
  /// inside the sandbox.
  [[nodiscard]] std::vector<std::string> launcher() const;
  bool keeps_limits(pid_t bubblewrap);

  /// Afterwards, for the model: the limit that ended it, if one did.
  [[nodiscard]] std::string note_on(const ProcessResult& result) const;

  /// If not, neither `note_on` nor the destructor blocks.
  [[nodiscard]] bool has_cgroup() const { return cgroup_ != nullptr; }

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
  /// The resource limits. There is none on processes if that is 0.
  rlim_t max_file_size_ = 0;
  rlim_t max_processes_ = 0;
  UserNamespace own_users_;
  std::string tenant_;
  /// Empty if the temp folder is on a disk.
  std::filesystem::path temp_in_memory_;
  std::unique_ptr<Cgroup> cgroup_;
  Limit passed_ = Limit::none;
};

}  // namespace tenter
