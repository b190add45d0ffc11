#pragma once

#include "settings/settings.hpp"

namespace tenter::app {

/// The files in `workspace` that the hooks, formatters and servers of `settings` would run as
/// programs. Files that a command only reads or writes are left out, since those change with
/// ordinary work.
Fingerprint named_scripts(const Settings& settings, const Workspace& workspace);

}  // namespace tenter::app
