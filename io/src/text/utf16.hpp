#pragma once

#include <bit>
#include <optional>
#include <string>
#include <string_view>

namespace tenter {

/// The byte order of a file that starts with UTF-16's byte order mark.
std::optional<std::endian> utf16_order(std::string_view bytes);

/// Converts the whole characters of `bytes` to UTF-8, and leaves a last part of one there. A lone
/// surrogate becomes U+FFFD.
std::string take_utf16(std::string_view& bytes, std::endian order);

/// `text` as a file of UTF-16, with the byte order mark.
std::string encode_utf16(std::string_view text, std::endian order);

}  // namespace tenter
