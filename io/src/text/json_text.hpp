#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <tenter/io/json.hpp>

namespace tenter {

/// How deeply JSON from models, tools and hooks may nest.
inline constexpr std::size_t max_json_depth = 64;

/// A number such as 1e400 is parsed as an infinity, which cannot be written as JSON again.
bool has_infinity(const json::value& value);

/// Parses strictly. Gives nothing unless `text` is exactly one object, with no infinity.
std::optional<json::object> parse_object(std::string_view text);

/// Appends `text`, which must be UTF-8, as a JSON string.
void append_json_string(std::string& out, std::string_view text);

// Lenient readers for JSON from outside: null and a wrong type count as absent.
const json::object* object_in(const json::object& parent, std::string_view key);
const json::array* array_in(const json::object& parent, std::string_view key);
std::string_view string_in(const json::object& parent, std::string_view key);
std::optional<std::int64_t> integer_in(const json::object& parent, std::string_view key);
bool flag_in(const json::object& parent, std::string_view key);

}  // namespace tenter
