#pragma once

#include <atomic>
#include <chrono>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include <tenter/io/task.hpp>

namespace tenter::app {

/// A workspace root that nodes share. A marker in it tells it from another folder of the same
/// path, such as the empty one under a mount that has failed. Its functions block.
class Volume {
 public:
  /// Marks `root`, a resolved path, unless some node has.
  explicit Volume(const std::filesystem::path& root);

  static std::filesystem::path marker_in(const std::filesystem::path& root);
  /// A hosted workspace is `ROOT/TENANT/NAME`.
  static std::filesystem::path root_of(const std::filesystem::path& workspace) {
    return workspace.parent_path().parent_path();
  }
  /// The state folder of the volume that has this workspace, if one has.
  static std::optional<std::filesystem::path> state_around(const std::filesystem::path& workspace);

  /// Holds what all nodes must see beside the workspaces, such as the snapshots.
  [[nodiscard]] const std::filesystem::path& state() const { return state_; }
  /// Differs between two mount points too, because a session has its workspace's whole path.
  [[nodiscard]] const std::string& name() const { return name_; }
  /// False if the marker has gone or changed.
  [[nodiscard]] bool is_mounted() const { return read_name() == name_; }

 private:
  [[nodiscard]] std::string read_name() const;

  std::filesystem::path state_;
  std::string name_;
};

/// Looks at a volume twice a second, on a thread that nothing waits for: a read from a mount whose
/// server has gone may never return.
class VolumeWatch {
 public:
  explicit VolumeWatch(Volume volume);

  /// Also false once a look has been under way for seconds.
  [[nodiscard]] bool is_mounted() const { return Clock::now() < good_until_->load(); }
  /// Throws `HostError` unless it `is_mounted`.
  void require_seen() const;

  [[nodiscard]] const Volume& volume() const { return volume_; }

 private:
  using Clock = std::chrono::steady_clock;

  Volume volume_;
  std::shared_ptr<std::atomic<Clock::time_point>> good_until_;
};

/// `require_seen`, and then a look of its own, for work that is about to use the volume, if any.
Task<> require_mounted(const std::optional<VolumeWatch>& watch);

}  // namespace tenter::app
