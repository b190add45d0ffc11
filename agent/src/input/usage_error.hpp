#pragma once

#include <stdexcept>

namespace tenter {

/// A mistake in options, flags or settings, found before anything runs. The library's constructors
/// throw the same type.
using UsageError = std::invalid_argument;

}  // namespace tenter
