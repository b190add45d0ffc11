#pragma once

#include <string>
#include <string_view>

namespace tenter {

/// Tells the model why `needle` may not have been found in `text`, and what to do.
std::string hint_for_no_match(std::string_view text, std::string_view needle);

}  // namespace tenter
