#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <tenter/io/json.hpp>

namespace tenter {

/// Parses one object. Bytes that are not UTF-8 become U+FFFD, and so does the half of an escaped
/// surrogate pair that JavaScript leaves when it cuts a string.
std::optional<json::object> read_message(std::string_view text);

/// For a response that cannot be parsed: its id, if that stands at its start or its end.
std::optional<std::int64_t> guess_response_id(std::string_view text);

}  // namespace tenter
