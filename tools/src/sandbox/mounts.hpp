#pragma once

#include <array>
#include <span>
#include <string>

#include <tenter/tools/sandbox.hpp>

#include "core/change_stage.hpp"

namespace tenter {

/// What differs from one command to the next.
struct MountRequest {
  std::filesystem::path workspace;
  std::filesystem::path temp_folder;
  /// Stands in for each hidden file.
  std::filesystem::path empty_file;
  std::filesystem::path program;
  /// The programs on `PATH` that would be out of sight.
  std::span<const std::filesystem::path> concealed_programs;
  /// Git has to change files beside the workspace, if that is a subfolder of its repository.
  bool opens_working_tree = false;
  std::span<const Overlay> overlays;
  /// A guard judges what is written to control files on an overlay.
  bool opens_control_files = false;
};

/// bubblewrap's arguments for the files that a command sees. Blocks.
std::vector<std::string> mount_arguments(const SandboxOptions& options,
                                         const MountRequest& request);

/// What the sandbox hides, whether or not it exists.
std::vector<std::filesystem::path> hidden_paths(const SandboxOptions& options);

inline constexpr std::array system_folders{"/usr",   "/bin",    "/sbin", "/lib", "/lib32",
                                           "/lib64", "/libx32", "/etc",  "/opt"};

}  // namespace tenter
