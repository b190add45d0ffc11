#pragma once

#include <string_view>

#include "core/schema.hpp"

namespace tenter {

/// Rewrites what a model would pass to another agent's counterpart of the standard tool. The
/// schemas do not list those arguments, since every request carries them.
Schema::Translation translation_for(std::string_view tool);

}  // namespace tenter
