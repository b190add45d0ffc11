#pragma once

#include <tenter/tools/guard.hpp>

#include "protection/protection.hpp"

namespace tenter {

/// Notes the protected files just before `call` runs, and afterwards puts back those that changed.
std::unique_ptr<ToolWrapper> keep_files(std::shared_ptr<const Protection> protection,
                                        const Invocation& call);

}  // namespace tenter
