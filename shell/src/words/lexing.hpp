#pragma once

#include <string>
#include <string_view>

namespace tenter::shell {

/// Decodes `\n`, `\x41` and the like, as `printf` and `$'…'` do.
std::string unescaped(std::string_view text);

/// The length of the variable's name that `text` starts with.
std::size_t name_length(std::string_view text);

}  // namespace tenter::shell
