#pragma once

#include <span>
#include <string>

#include <tenter/tools/invocation.hpp>

#include "core/change_stage.hpp"

// These block.
namespace tenter {

/// The folders that a call may change, and whose changes are listed: its workspace, and what it
/// needs of the repository around that. None lies in another.
std::vector<std::filesystem::path> changeable_folders(const Invocation& call);

/// Whether a sandbox can have an overlay on `folder`, with its upper folder under `scratch`. It is
/// tried out once for each pair of file systems.
bool can_overlay(const std::filesystem::path& folder, const std::filesystem::path& scratch);

/// An overlay refuses to rename a folder that comes from below. So if `path`, as the process sees
/// it, is such a folder, this makes it anew in the upper folder, with all that it holds.
void make_renamable(pid_t process, const std::string& path, std::span<const Overlay> overlays);

}  // namespace tenter
