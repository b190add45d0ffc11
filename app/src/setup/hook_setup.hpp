#pragma once

#include <vector>

#include <tenter/hooks/hook_manager.hpp>

#include "settings/settings.hpp"

namespace tenter::app {

/// The command's chain, in its fixed order. Throws `UsageError` if the audit log cannot be opened.
HookManager make_hooks(const Settings& settings, const std::vector<Hook>& extra_hooks);

}  // namespace tenter::app
