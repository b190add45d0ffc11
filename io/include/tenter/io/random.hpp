#pragma once

#include <cstddef>
#include <string>

namespace tenter {

/// Unguessable lower-case letters and digits, five bits each.
std::string random_id(std::size_t length);

}  // namespace tenter
