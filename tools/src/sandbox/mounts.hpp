#pragma once

#include <span>
#include <string>

#include <tenter/tools/sandbox.hpp>

#include "core/change_stage.hpp"
#include "core/command_context.hpp"
#include "sandbox/package_caches.hpp"
#include "sandbox/temp_folders.hpp"
#include "sandbox/toolchains.hpp"

namespace tenter {

/// What differs from one command to the next.
struct MountRequest {
  std::filesystem::path workspace;
  std::filesystem::path temp_folder;
  std::filesystem::path program;
  std::span<const Toolchain> toolchains;
  std::span<const PackageCaches::Mount> caches;
  std::span<const MaskedFile> masked;
  /// It is hidden with its folder, whatever the options show.
  std::filesystem::path signing_key;
  /// Git has to change files beside the workspace, if that is a subfolder of its repository.
  bool opens_working_tree = false;
  std::span<const Overlay> overlays;
  /// A guard judges what is written to control files on an overlay.
  bool opens_control_files = false;
  /// The same for git's config without one, where only git runs.
  bool opens_git_config = false;
  /// The workspace and its repository are read-only.
  bool only_reads = false;
  /// Receives the descriptors that the arguments name. Null if bubblewrap cannot take any.
  std::vector<Descriptor>* sources = nullptr;
};

/// bubblewrap's arguments for the files that a command sees. Blocks.
std::vector<std::string> mount_arguments(const SandboxOptions& options, const MountRequest& request,
                                         TempFolders& stand_ins);

/// What the sandbox hides even inside what it shows, whether or not it exists.
std::vector<std::filesystem::path> hidden_paths(const SandboxOptions& options);

}  // namespace tenter
