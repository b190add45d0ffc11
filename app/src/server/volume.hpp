#pragma once

#include <filesystem>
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

  /// The state folder of the volume that has this workspace, if one has.
  static std::optional<std::filesystem::path> state_around(const std::filesystem::path& workspace);

  /// Holds what all nodes must see beside the workspaces, such as the snapshots.
  [[nodiscard]] const std::filesystem::path& state() const { return state_; }
  /// Differs between two mount points too, because a session has its workspace's whole path.
  [[nodiscard]] const std::string& name() const { return name_; }
  /// Throws `HostError` if the marker has gone or changed.
  void require_mounted() const;

 private:
  [[nodiscard]] std::string read_name() const;

  std::filesystem::path state_;
  std::string name_;
};

/// The same, off the loop, if there is a volume.
Task<> require_mounted(const std::optional<Volume>& volume);

}  // namespace tenter::app
