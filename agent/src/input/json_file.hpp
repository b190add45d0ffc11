#pragma once

#include <cstdio>
#include <filesystem>
#include <string>
#include <string_view>

#include <tenter/io/json.hpp>

// These throw `UsageError`, naming the file and, for JSON, the line.

namespace tenter {

/// Reads UTF-8 text to its end, without a BOM. `name` is for messages.
std::string read_text(std::FILE* stream, std::string_view name, std::size_t max_bytes);
std::string read_text_file(const std::filesystem::path& file, std::size_t max_bytes);

/// Reads JSON as people write it: comments and trailing commas are allowed, and a file with
/// nothing else gives null. A repeated key is an error, since one of its values would be lost.
json::value parse_json(std::string_view written, std::string_view name);
json::value read_json_file(const std::filesystem::path& file, std::size_t max_bytes);

}  // namespace tenter
