#pragma once

#include <string>
#include <string_view>

namespace tenter {

/// Undoes a `Content-Encoding`, given in lower case, to just past `max_bytes` so that the caller
/// can tell. Throws `std::runtime_error` for an unknown one or a damaged body, which one that
/// `is_cut` is not. Blocks.
std::string decompressed(std::string body, std::string_view encoding, std::size_t max_bytes,
                         bool is_cut);

/// For `Content-Encoding: gzip`. Throws `std::runtime_error` if zlib cannot be loaded. Blocks.
std::string gzipped(std::string_view body);

}  // namespace tenter
