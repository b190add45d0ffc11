#pragma once

#include <tenter/io/json.hpp>

namespace tenter {

/// The keyword at which a validation looks at how long it has run, and how deep it is.
inline constexpr const char* checkpoint_keyword = "x-checkpoint";

/// The same schema with `checkpoint_keyword` in every part and before every reference. Throws
/// `std::invalid_argument` if it is too large, or refers to anything but one of its own parts.
json::value with_checkpoints(json::value schema);

}  // namespace tenter
