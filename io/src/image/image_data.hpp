#pragma once

#include <tenter/io/image.hpp>

namespace tenter::detail {

struct ImageData {
  std::string media_type;
  int width = 0;
  int height = 0;
  std::size_t size = 0;
  std::string digest;
  /// Empty in a stored message, which only refers to the record that has the bytes.
  std::string base64;

  static const ImageData& of(const Image& image) { return *image.data_; }
  /// Checks nothing, so it is for what was an `Image` before.
  static Image image_of(ImageData data) {
    return Image{std::make_shared<const ImageData>(std::move(data))};
  }
};

}  // namespace tenter::detail
