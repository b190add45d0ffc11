#pragma once

#include "protection/protection.hpp"

namespace tenter {

/// Rejects the changes to protected files, and asks about those to settings and to what git runs.
Task<Verdict> judge_changes(const Protection& protection, const ApplyContext& call);

}  // namespace tenter
