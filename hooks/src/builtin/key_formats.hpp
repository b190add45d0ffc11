#pragma once

#include <string>
#include <string_view>

namespace tenter {

/// Puts a marker in place of each private key, and each token of a well-known format.
std::string redact_known_formats(std::string_view text);

/// The same for text that a person may approve or audit. Whatever stands between the lines of a
/// private key stays, so that no command can hide there.
std::string redact_known_formats_exactly(std::string_view text);

}  // namespace tenter
