#pragma once

#include <string>
#include <string_view>

namespace tenter {

/// `body` as valid UTF-8. Its charset is told by its BOM, by the `Content-Type`, or, if it
/// `is_markup`, by its own declaration. Without those it is UTF-8 if it can be, and else
/// Windows-1252. Blocks.
std::string decoded_text(std::string_view body, std::string_view content_type, bool is_markup);

}  // namespace tenter
