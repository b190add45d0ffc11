#pragma once

#include <string_view>

namespace tenter {

bool is_ascii(std::string_view bytes);
bool is_utf8(std::string_view bytes);

}  // namespace tenter
