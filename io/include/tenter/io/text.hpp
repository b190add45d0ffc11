#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace tenter {

/// Replaces whatever is not UTF-8 with U+FFFD.
std::string to_utf8(std::string bytes);

/// `text` with its accents composed (Unicode's NFC), so that two spellings of a name compare equal.
/// What is not UTF-8 stays as it is.
std::string to_nfc(std::string text);

/// The text of a file that starts with UTF-16's byte order mark, as UTF-8 and without the mark. Any
/// other `bytes` stay as they are.
std::string decode_utf16(std::string bytes);

/// The first `characters` code points of `text`, as valid UTF-8.
std::string preview(std::string_view text, std::size_t characters = 100);

/// `text` as it is safe to show on a terminal: line breaks and tabs stay, while other control
/// characters and direction overrides become visible escapes such as `\x1b`.
std::string printable(std::string_view text);

/// Like `printable`, with line breaks and tabs escaped too.
std::string printable_line(std::string_view text);

}  // namespace tenter
