#pragma once

#include <algorithm>
#include <cctype>
#include <string>
#include <string_view>

namespace tenter {

inline constexpr std::size_t max_portable_name_bytes = 64;

/// Whether every model API accepts it as a tool's name or a call's id.
inline bool is_portable_name(std::string_view name) {
  return !name.empty() && name.size() <= max_portable_name_bytes &&
         std::ranges::all_of(name, [](unsigned char c) {
           return c < 0x80 && (std::isalnum(c) != 0 || c == '_' || c == '-');
         });
}

/// `text` with `_` for each character that a portable name cannot have.
std::string with_portable_characters(std::string_view text);

/// `text`, cut so that it ends in a digest of `original` within `size`.
std::string with_digest(std::string_view text, std::string_view original, std::size_t size);

/// Whether it is an MCP tool's name that models get in a shorter form.
bool has_short_form(std::string_view tool);

/// That form, or else `tool`. Each part that is cut ends in a digest of itself, or of the original
/// that is given for it.
std::string short_form(std::string_view tool, std::string_view original_server = {},
                       std::string_view original_tool = {});

}  // namespace tenter
