#pragma once

#include <filesystem>
#include <string>

#include <tenter/tools/workspace.hpp>

namespace tenter::app {

/// `root/tenant/name`, created if need be. Blocks. Throws `std::invalid_argument` for a name that
/// is not one folder's, or that leads elsewhere.
Workspace tenants_workspace(const std::filesystem::path& root, const std::string& tenant,
                            const std::string& name);

}  // namespace tenter::app
