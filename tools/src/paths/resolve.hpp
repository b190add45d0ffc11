#pragma once

#include <tenter/tools/workspace.hpp>

namespace tenter {

/// `Workspace::resolve`, for a `root` that is known to be a workspace's.
ResolvedPath resolve_path(const std::filesystem::path& root, std::string_view path,
                          bool fenced = false);

}  // namespace tenter
