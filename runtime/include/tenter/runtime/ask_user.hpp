#pragma once

#include <tenter/tools/tool.hpp>

namespace tenter {

/// `ask_user`, whose calls are an `ApprovalRequest` that `is_question`, and wait as approvals do.
/// A run that has nobody to ask does not offer it, and nor does a child session.
Tool ask_user_tool();

}  // namespace tenter
