#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tenter/io/json.hpp>

namespace tenter {

namespace detail {
struct ImageData;
}  // namespace detail

/// A PNG, JPEG, GIF or WebP image, in a form that models take. It never changes, and copies share
/// its bytes.
///
/// Making one can take a second, so do it off the loop. It throws `std::invalid_argument` for
/// an image that is damaged, too large or of another type.
class Image {
 public:
  /// From the bytes of a file, which tell its type.
  explicit Image(std::string_view bytes);
  static Image from_base64(std::string_view text);
  /// Also throws `std::invalid_argument` if the file cannot be read.
  static Image from_file(const std::filesystem::path& file);

  /// Such as `image/png`.
  [[nodiscard]] const std::string& media_type() const;
  [[nodiscard]] int width() const;
  [[nodiscard]] int height() const;
  /// In bytes.
  [[nodiscard]] std::size_t size() const;
  /// The SHA-256 of the bytes, in hexadecimal.
  [[nodiscard]] const std::string& digest() const;
  /// The bytes, as every API wants them.
  [[nodiscard]] const std::string& base64() const;

 private:
  friend struct detail::ImageData;
  explicit Image(std::shared_ptr<const detail::ImageData> data) : data_{std::move(data)} {}

  std::shared_ptr<const detail::ImageData> data_;
};

using Images = std::vector<Image>;

/// For one prompt or one result.
inline constexpr std::size_t max_images_per_message = 20;

/// Such as `image/png, 800 x 600 pixels`.
std::string to_string(const Image& image);
/// All about each but its bytes, as events and the audit have it.
json::array to_json(std::span<const Image> images);

}  // namespace tenter
