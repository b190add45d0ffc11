#pragma once

#include <map>

#include "core/change_stage.hpp"
#include "sandbox/search_path.hpp"

namespace tenter {

/// A tree of mounts, in which the deepest one above a path decides. Its functions block.
class MountPlan {
 public:
  enum class Kind { readable, writable, hidden, scratch, special };
  using Path = std::filesystem::path;

  void add(const Path& path, Kind kind, std::vector<std::string> arguments);
  void show(const Path& path, Kind kind);
  /// Takes the place of the writable mounts at and under its folder. Where that is not writable,
  /// there is nothing to do.
  void lay_over(const Overlay& overlay);
  /// Makes the links on the way again where they are hidden, and shows a hidden program at its end.
  void keep_reachable(const Route& route, const Path& temp_folder);
  /// Mounts `stand_in` on a file, and on a folder an empty one with this `mode`.
  void hide(const Path& path, const Path& stand_in, const char* mode = "0755");
  void freeze(const Path& path);
  /// A mount point cannot be renamed, so the file cannot be moved out from under its own. On an
  /// overlay, no folder with a mount in it can be renamed.
  void pin_folders_above(const Path& file);

  [[nodiscard]] Kind kind_at(Path path) const;
  [[nodiscard]] bool shows(const Path& path) const { return kind_at(path) <= Kind::writable; }
  [[nodiscard]] bool is_overlaid(const Path& path) const { return lies_in(path, overlays_); }
  /// Whether a command could have pointed one of its links at what it wants to see.
  [[nodiscard]] bool is_open_to_change(const Route& route) const;
  /// For bubblewrap. A running command could put a symlink in place of a path that it can write to,
  /// so those are opened now and added to `sources`, unless that is null.
  [[nodiscard]] std::vector<std::string> arguments(std::vector<Descriptor>* sources) const;

 private:
  void show_in_writable(const Path& path, Kind kind);

  struct Mount {
    Kind kind;
    std::vector<std::string> arguments;
    bool can_be_replaced = false;
  };

  std::map<Path, Mount> mounts_;
  std::vector<Path> overlays_;
};

/// Free of symlinks; empty if there is no such file.
std::filesystem::path existing_path(const std::filesystem::path& path);

}  // namespace tenter
