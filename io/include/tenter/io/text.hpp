#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace tenter {

/// Replaces whatever is not UTF-8 with U+FFFD.
std::string to_utf8(std::string bytes);

/// The first `characters` code points of `text`, as valid UTF-8.
std::string preview(std::string_view text, std::size_t characters = 100);

/// `text` as it is safe to show on a terminal: line breaks and tabs stay, while other control
/// characters and direction overrides become visible escapes such as `\x1b`.
std::string printable(std::string_view text);

/// Like `printable`, with line breaks and tabs escaped too.
std::string printable_line(std::string_view text);

}  // namespace tenter
