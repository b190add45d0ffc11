#pragma once

#include <string_view>

#include "records/record.hpp"

// What release 1.0.0 stored has no typed reasons or deciders. They are worked out here, as it is
// read, so that no other code has to know.

namespace tenter {

/// For a run whose status is spelled so.
EndReason reason_for_status(std::string_view status);

/// Leaves a later release's record as it is.
void add_missing_facts(Record& record);

}  // namespace tenter
