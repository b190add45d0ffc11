#pragma once

#include <string_view>

#include "core/standard_names.hpp"
#include "records/record.hpp"

namespace tenter {

/// As in `AuditApproval::kind`.
inline std::string_view approval_kind(const record::Asked& asked, std::string_view tool) {
  // While a call runs, it can ask about a host, or about what a background command has changed.
  if (asked.is_live) return asked.diff.empty() ? "connection" : "changes";
  if (asked.has_run) return "changes";
  return tool == question_tool ? "question" : "call";
}

}  // namespace tenter
