#pragma once

#include <string>
#include <string_view>

namespace tenter {

/// Puts a marker in place of each private key, and each token of a well-known format.
std::string redact_known_formats(std::string_view text);

}  // namespace tenter
