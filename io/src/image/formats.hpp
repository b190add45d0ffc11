#pragma once

#include <cstddef>
#include <string_view>

namespace tenter {

/// The most that is read to make an `Image`.
inline constexpr std::size_t max_image_file_bytes = std::size_t{32} << 20U;

/// The media type of a file that starts so, if it is one that models take; else empty.
std::string_view image_type_of(std::string_view start);

struct ImageShape {
  std::string_view media_type;
  int width = 0;
  int height = 0;
};

/// Follows the file's structure to its end, and decodes no pixel. Throws `std::invalid_argument`.
ImageShape shape_of(std::string_view bytes);

}  // namespace tenter
