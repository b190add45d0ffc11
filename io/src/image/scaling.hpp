#pragma once

#include <string>
#include <string_view>

#include "image/formats.hpp"

namespace tenter {

/// Whether a provider would refuse the image, or a few like it would fill a request.
bool needs_scaling(const ImageShape& shape, std::size_t bytes);

/// The image, or its first frame, as a JPEG that every provider takes. It is upright, and white
/// where it was transparent. Throws `std::invalid_argument`.
std::string scaled_down(std::string_view bytes, const ImageShape& shape);

}  // namespace tenter
