#pragma once

#include "settings/settings.hpp"

namespace tenter {

/// The files that the hooks, formatters and servers of `settings` would run or load as code, each
/// within the folder that it runs in, by their paths from `workspace`. Files that a command only
/// reads or writes are left out, since those change with ordinary work.
Fingerprint named_scripts(const Settings& settings, const Workspace& workspace);

}  // namespace tenter
