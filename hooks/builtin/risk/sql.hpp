#pragma once

#include <string_view>

namespace tenter::risk {

/// Whether a statement in `text` drops or empties something that holds data. Strings and comments
/// do not count, and neither does a transaction that is rolled back.
bool destroys_data(std::string_view text);

}  // namespace tenter::risk
