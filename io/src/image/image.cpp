#include <fcntl.h>

#include <stdexcept>
#include <system_error>

#include <fmt/format.h>

#include <tenter/io/files.hpp>
#include <tenter/io/image.hpp>

#include "image/formats.hpp"
#include "image/image_data.hpp"
#include "text/digest.hpp"

namespace tenter {
namespace {

detail::ImageData data_of(std::string_view bytes) {
  if (bytes.size() > max_image_file_bytes)
    throw std::invalid_argument{"the image is larger than 32 MiB; make a smaller copy"};
  const auto [media_type, width, height] = shape_of(bytes);
  return {std::string{media_type}, width, height, bytes.size(), sha256({bytes}), base64(bytes)};
}

}  // namespace

Image::Image(std::string_view bytes)
    : data_{std::make_shared<const detail::ImageData>(data_of(bytes))} {}

Image Image::from_base64(std::string_view text) {
  // Many encoders break their lines.
  std::string joined{text};
  std::erase_if(joined, [](char c) { return c == '\n' || c == '\r' || c == ' '; });
  const std::optional<std::string> bytes = tenter::from_base64(joined);
  if (!bytes) throw std::invalid_argument{"the image is not in base64; encode its file's bytes"};
  return Image{*bytes};
}

Image Image::from_file(const std::filesystem::path& file) {
  try {
    const Descriptor opened{::open(file.c_str(), O_RDONLY | O_CLOEXEC)};
    if (!opened) throw_errno("open");
    return Image{opened.read_all(max_image_file_bytes)};
  } catch (const std::system_error& error) {
    throw std::invalid_argument{fmt::format("cannot read the image {}: {}; check its path",
                                            file.string(), error.code().message())};
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument{fmt::format("{}: {}", file.string(), error.what())};
  }
}

const std::string& Image::media_type() const {
  return data_->media_type;
}

int Image::width() const {
  return data_->width;
}

int Image::height() const {
  return data_->height;
}

std::size_t Image::size() const {
  return data_->size;
}

const std::string& Image::digest() const {
  return data_->digest;
}

const std::string& Image::base64() const {
  return data_->base64;
}

std::string to_string(const Image& image) {
  return fmt::format("{}, {} x {} pixels", image.media_type(), image.width(), image.height());
}

json::array to_json(std::span<const Image> images) {
  json::array list;
  for (const Image& image : images) {
    list.push_back({{"media_type", image.media_type()},
                    {"width", image.width()},
                    {"height", image.height()},
                    {"bytes", image.size()},
                    {"sha256", image.digest()}});
  }
  return list;
}

}  // namespace tenter
