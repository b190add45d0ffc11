#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include <tenter/runtime/run_agent.hpp>

// A prompt's `@PATH`. These block.
namespace tenter::app {

/// A path as it is typed, with `~` for the home folder and a backslash before a space.
std::string unescaped(std::string_view written);

/// The calls that read the files and list the folders which `prompt` mentions. A word that names
/// neither, such as `@override`, is just text. Throws `UsageError` if there are too many.
std::vector<UserCall> calls_for_mentions(std::string_view prompt,
                                         const std::filesystem::path& workspace);

/// The paths that start with `start`. In both, a backslash stands before a space.
std::vector<std::string> paths_starting_with(std::string_view start,
                                             const std::filesystem::path& workspace);

}  // namespace tenter::app
