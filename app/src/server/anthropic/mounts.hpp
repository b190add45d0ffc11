#pragma once

#include <filesystem>

#include "server/anthropic/protocol.hpp"

// A session's resources: uploaded files that are copied into its workspace.

namespace tenter::app::anthropic {

/// Tells the model where the paths of Anthropic's containers are here.
std::string note_on_paths(const std::filesystem::path& workspace, const json::array& resources);

/// Checks a resource as a client gives it, and gives it as it is stored.
Task<json::object> resource_of(const Call& call, Field given);
/// Throws 400 if its path is taken, or there are too many.
void add_resource(json::array& resources, json::object resource);

/// Where it lies, from the workspace.
std::string place_of(const json::value& resource);
/// Copies its file there, and notes the time.
Task<> mount(const Call& call, std::filesystem::path workspace, json::object& resource);

}  // namespace tenter::app::anthropic
