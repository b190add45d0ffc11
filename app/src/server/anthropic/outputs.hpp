#pragma once

#include <filesystem>

#include "server/anthropic/protocol.hpp"

// The files that a session has made. They stay in its workspace, and have no record: an id spells
// the session and the path.

namespace tenter::app::anthropic {

struct Output {
  std::filesystem::path workspace;
  std::string path;
  /// As the API shows it.
  json::object file;
};

/// Nothing if `id` is not that of such a file. Throws 404 if the file has gone.
Task<std::optional<Output>> find_output(const Call& call, std::string id);

/// A page of those in `outputs/`. If there is no such folder, it is of all files in the workspace
/// but the mounted ones that are unchanged.
Task<json::object> list_outputs(const Call& call, std::string session_id, PageQuery page);

std::string_view mime_type_of(const std::filesystem::path& name);

}  // namespace tenter::app::anthropic
