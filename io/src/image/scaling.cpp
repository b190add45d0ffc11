#include "image/scaling.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <mutex>
#include <stdexcept>

#include "image/libgd.hpp"

namespace tenter {
namespace {

/// Anthropic's limits are the lowest: 5 MiB in base64, and 8,000 pixels.
constexpr std::size_t max_bytes = std::size_t{15} << 18U;
constexpr double max_side = 8000;
/// Providers scale a larger image down themselves, so its further bytes are sent for nothing.
constexpr double useful_pixels = 4e6;
constexpr std::size_t bytes_worth_saving = std::size_t{1} << 20U;
/// Decoding takes up to eight bytes for each.
constexpr double max_pixels = 64e6;
constexpr int white = 0xffffff;

using Pixels = std::unique_ptr<LibGd::Canvas, void (*)(LibGd::Canvas*)>;

double pixels_of(const ImageShape& shape) {
  return static_cast<double>(shape.width) * shape.height;
}

Pixels owned(LibGd::Canvas* canvas) {
  if (!canvas) throw_damaged_image();
  return {canvas, libgd().destroy};
}

Pixels decoded(std::string_view bytes, std::string_view media_type) {
  auto* decode = libgd().from_png;
  if (media_type == "image/jpeg") decode = libgd().from_jpeg;
  if (media_type == "image/gif") decode = libgd().from_gif;
  if (media_type == "image/webp") decode = libgd().from_webp;
  return owned(decode(static_cast<int>(bytes.size()), bytes.data()));
}

Pixels resampled(const Pixels& original, const ImageShape& shape) {
  const double scale = std::min({1.0, std::sqrt(useful_pixels / pixels_of(shape)),
                                 max_side / std::max(shape.width, shape.height)});
  const int width = std::max(static_cast<int>(shape.width * scale), 1);
  const int height = std::max(static_cast<int>(shape.height * scale), 1);
  Pixels smaller = owned(libgd().create(width, height));
  libgd().fill(smaller.get(), 0, 0, width, height, white);
  libgd().resample(smaller.get(), original.get(), 0, 0, 0, 0, width, height, shape.width,
                   shape.height);
  return smaller;
}

/// A camera stores the pixels as its sensor had them, and says in Exif how it was held.
Pixels upright(Pixels pixels, int orientation) {
  if (orientation == 2 || orientation == 4 || orientation == 5 || orientation == 7)
    libgd().mirror(pixels.get());
  float degrees = 0;
  if (orientation == 3 || orientation == 4) degrees = 180;
  if (orientation == 5 || orientation == 8) degrees = 90;
  if (orientation == 6 || orientation == 7) degrees = 270;
  if (degrees == 0) return pixels;
  return owned(libgd().rotate(pixels.get(), degrees, white));
}

std::string as_jpeg(const Pixels& pixels) {
  for (const int quality : {90, 70, 40}) {
    int size = 0;
    const std::unique_ptr<void, void (*)(void*)> jpeg{libgd().to_jpeg(pixels.get(), &size, quality),
                                                      libgd().free};
    if (jpeg && std::cmp_less_equal(size, max_bytes))
      return {static_cast<const char*>(jpeg.get()), static_cast<std::size_t>(size)};
  }
  throw std::invalid_argument{"the image cannot be made small enough; make a smaller copy"};
}

}  // namespace

bool needs_scaling(const ImageShape& shape, std::size_t bytes) {
  return shape.is_animated || bytes > max_bytes || std::max(shape.width, shape.height) > max_side ||
         (pixels_of(shape) > useful_pixels && bytes > bytes_worth_saving);
}

std::string scaled_down(std::string_view bytes, const ImageShape& shape) {
  if (pixels_of(shape) > max_pixels)
    throw std::invalid_argument{"the image has over 64 million pixels; make a smaller copy"};
  // One at a time, which bounds the memory.
  static std::mutex mutex;
  const std::scoped_lock lock{mutex};
  return as_jpeg(upright(resampled(decoded(bytes, shape.media_type), shape), shape.orientation));
}

}  // namespace tenter
