#pragma once

// TRANSITIONAL: include what this does instead.
#include "process/exit_stamp.hpp"

namespace tenter {
using Witness = ExitStamp;
}  // namespace tenter
