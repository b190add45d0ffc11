#pragma once

#include <filesystem>
#include <string>

#include <tenter/runtime/journal.hpp>

namespace tenter::app {

/// `--state-dir`, then `TENTER_STATE_DIR`, then `tenter/` under the XDG state directory.
std::filesystem::path state_folder(const std::string& flag);

Journal open_journal(const std::filesystem::path& folder);

}  // namespace tenter::app
