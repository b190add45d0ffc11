#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

namespace tenter {

/// The SHA-256 of the parts, joined with nothing between, in lower-case hexadecimal.
std::string sha256(std::initializer_list<std::string_view> parts);

/// The same with SHA-1, for the ids of git.
std::string sha1(std::initializer_list<std::string_view> parts);

/// In base64.
std::string hmac_sha256(std::string_view key, std::string_view text);

std::string base64(std::string_view text);
/// Nothing if `text` is not base64. It may lack its padding.
std::optional<std::string> from_base64(std::string_view text);

}  // namespace tenter
