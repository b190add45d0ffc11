#pragma once

#include <algorithm>
#include <span>

#include <tenter/io/image.hpp>

namespace tenter {

/// An estimate for no model in particular. Providers count by the area, after scaling down.
inline double image_tokens(std::span<const Image> images) {
  constexpr double pixels_per_token = 750;
  constexpr double min_tokens = 100;
  constexpr double max_tokens = 2000;
  double tokens = 0;
  for (const Image& image : images) {
    const double pixels = static_cast<double>(image.width()) * image.height();
    tokens += std::clamp(pixels / pixels_per_token, min_tokens, max_tokens);
  }
  return tokens;
}

}  // namespace tenter
