#pragma once

#include <filesystem>
#include <vector>

#include <tenter/shell/packages.hpp>

// Where the user's own tools are configured. The files need not exist.
namespace tenter {

inline constexpr std::size_t max_config_bytes = std::size_t{1} << 20U;

std::vector<std::filesystem::path> config_files_of(shell::Ecosystem ecosystem);
/// Those of git, of all package managers and of formatters.
std::vector<std::filesystem::path> user_config_files();

}  // namespace tenter
