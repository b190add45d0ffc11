#pragma once

#include <filesystem>
#include <memory>

#include <tenter/io/files.hpp>

namespace tenter {

/// A cgroup of version 2 for one command, in which the kernel enforces its limits. All but `enter`
/// block.
class Cgroup {
 public:
  /// Null unless systemd has delegated a cgroup to this process, with both controllers.
  static std::unique_ptr<Cgroup> make(std::uint64_t memory_bytes, std::uint64_t processes);

  explicit Cgroup(std::filesystem::path folder);
  Cgroup(const Cgroup&) = delete;
  Cgroup& operator=(const Cgroup&) = delete;
  ~Cgroup();

  /// For a child, before `execve`. It only calls the kernel.
  [[nodiscard]] bool enter() const;

  [[nodiscard]] bool ran_out_of_memory() const;
  [[nodiscard]] bool ran_out_of_processes() const;

 private:
  std::filesystem::path folder_;
  Descriptor members_;
};

}  // namespace tenter
