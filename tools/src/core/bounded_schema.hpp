#pragma once

#include <tenter/io/json.hpp>

namespace tenter {

/// The keyword at which a validation looks at how long it has run, and how deep it is.
inline constexpr const char* checkpoint_keyword = "x-checkpoint";

/// A pattern can take megabytes once it is compiled, so one under this keyword is compiled only
/// for the validation that needs it.
inline constexpr const char* late_pattern_keyword = "x-late-pattern";
/// One that is compiled with its schema.
inline constexpr const char* pattern_keyword = "x-re2-pattern";

/// The same schema with `checkpoint_keyword` in every part and before every reference. Throws
/// `std::invalid_argument` if it is too large, or refers to anything but one of its own parts.
json::value with_checkpoints(json::value schema);

/// Throws `std::invalid_argument` if a validation would pass over some of the schema. Blocks.
void require_fully_checked(json::value schema);

}  // namespace tenter
