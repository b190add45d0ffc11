#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace tenter {

/// The SHA-256 of the parts, joined with nothing between, in lower-case hexadecimal.
std::string sha256(std::initializer_list<std::string_view> parts);

/// The same with SHA-1, for the ids of git.
std::string sha1(std::initializer_list<std::string_view> parts);

std::string base64(std::string_view text);

}  // namespace tenter
