#pragma once

#include <string_view>

namespace tenter {

bool is_utf8(std::string_view bytes);

}  // namespace tenter
