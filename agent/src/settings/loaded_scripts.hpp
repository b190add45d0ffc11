#pragma once

#include <filesystem>
#include <set>

namespace tenter {

/// The files in `root` that a shell, Python or JavaScript `script` there loads by a literal name,
/// and those that they load in turn. Blocks, and throws `UsageError` if there are too many.
///
/// The project's own code changes with ordinary work. So a script of tests is not followed, nor an
/// import that leaves the script's top folder.
std::set<std::filesystem::path> loaded_scripts(const std::filesystem::path& script,
                                               const std::filesystem::path& root);

}  // namespace tenter
