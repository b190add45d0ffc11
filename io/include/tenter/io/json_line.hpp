#pragma once

#include <string>

namespace tenter {

/// Serialised JSON that is one line for every reader, and safe on a terminal. JSON lets DEL, the C1
/// controls, U+2028 and U+2029 stand, and Node and Python end a line at some of them.
std::string as_one_line(std::string serialised);

}  // namespace tenter
