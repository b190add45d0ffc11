#include "image/formats.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <stdexcept>

namespace tenter {
namespace {

using namespace std::string_view_literals;

[[noreturn]] void throw_damaged() {
  throw std::invalid_argument{"the image is damaged or incomplete; save it again"};
}

/// Reads forwards, and throws at the end.
class Cursor {
 public:
  explicit Cursor(std::string_view bytes) : rest_{bytes} {}

  std::string_view take(std::size_t count) {
    if (count > rest_.size()) throw_damaged();
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  std::uint32_t big_endian(std::size_t count) {
    std::uint32_t number = 0;
    for (const char byte : take(count)) number = (number << 8U) | static_cast<std::uint8_t>(byte);
    return number;
  }

  std::uint32_t little_endian(unsigned count) {
    std::uint32_t number = 0;
    for (unsigned i = 0; i < count; ++i) number |= byte() << (8 * i);
    return number;
  }

  std::uint32_t byte() { return big_endian(1); }
  void skip_past(char byte) { take(std::min(rest_.find(byte), rest_.size()) + 1); }

 private:
  std::string_view rest_;
};

struct Size {
  std::uint32_t width = 0;
  std::uint32_t height = 0;
};

Size size_of_png(Cursor file) {
  file.take(8);
  Size size;
  bool has_pixels = false;
  for (std::string_view type; type != "IEND"; file.take(4)) {
    const std::uint32_t length = file.big_endian(4);
    type = file.take(4);
    Cursor chunk{file.take(length)};
    if (type == "IHDR") size = {chunk.big_endian(4), chunk.big_endian(4)};
    has_pixels |= type == "IDAT";
  }
  return has_pixels ? size : Size{};
}

Size size_of_jpeg(Cursor file) {
  constexpr std::uint32_t end_of_image = 0xd9;
  Size size;
  while (true) {
    file.skip_past('\xff');
    std::uint32_t marker = file.byte();
    while (marker == 0xff) marker = file.byte();
    if (marker == end_of_image) return size;
    // These have no segment: an escaped byte of a scan, a restart, and the start of the image.
    if (marker <= 1 || (marker >= 0xd0 && marker <= 0xd8)) continue;
    Cursor segment{file.take(file.big_endian(2) - 2)};
    // A frame is baseline, extended or progressive.
    if (marker < 0xc0 || marker > 0xc2) continue;
    segment.take(1);
    size.height = segment.big_endian(2);
    size.width = segment.big_endian(2);
  }
}

Size size_of_gif(Cursor file) {
  const auto skip_palette = [&](std::uint32_t flags) {
    if ((flags & 0x80U) != 0) file.take(std::size_t{6} << (flags & 7U));
  };
  file.take(6);
  const Size size{file.little_endian(2), file.little_endian(2)};
  const std::uint32_t flags = file.byte();
  file.take(2);
  skip_palette(flags);
  for (std::uint32_t block = file.byte(); block != ';'; block = file.byte()) {
    if (block == ',') {
      file.take(8);
      skip_palette(file.byte());
    } else if (block != '!') {
      throw_damaged();
    }
    file.take(1);
    while (const std::uint32_t length = file.byte()) file.take(length);
  }
  return size;
}

Size size_of_webp(Cursor file) {
  constexpr std::uint32_t fourteen_bits = 0x3fff;
  file.take(4);
  Cursor content{file.take(file.little_endian(4))};
  content.take(4);
  const std::string_view kind = content.take(4);
  Cursor chunk{content.take(content.little_endian(4))};
  if (kind == "VP8 ") {
    chunk.take(6);
    return {chunk.little_endian(2) & fourteen_bits, chunk.little_endian(2) & fourteen_bits};
  }
  if (kind == "VP8L") {
    chunk.take(1);
    const std::uint32_t bits = chunk.little_endian(4);
    return {(bits & fourteen_bits) + 1, ((bits >> 14U) & fourteen_bits) + 1};
  }
  if (kind != "VP8X") throw_damaged();
  chunk.take(4);
  return {chunk.little_endian(3) + 1, chunk.little_endian(3) + 1};
}

struct Format {
  std::string_view media_type;
  /// A question mark stands for any byte.
  std::string_view signature;
  Size (*size_of)(Cursor);
};

constexpr auto formats = std::to_array<Format>({{"image/png", "\x89PNG\r\n\x1a\n", size_of_png},
                                                {"image/jpeg", "\xff\xd8\xff", size_of_jpeg},
                                                {"image/gif", "GIF87a", size_of_gif},
                                                {"image/gif", "GIF89a", size_of_gif},
                                                {"image/webp", "RIFF????WEBP", size_of_webp}});

const Format* format_of(std::string_view bytes) {
  const auto fits = [](char wanted, char byte) { return wanted == '?' || wanted == byte; };
  for (const Format& format : formats) {
    if (std::ranges::equal(format.signature, bytes.substr(0, format.signature.size()), fits))
      return &format;
  }
  return nullptr;
}

}  // namespace

std::string_view image_type_of(std::string_view start) {
  const Format* format = format_of(start);
  return format ? format->media_type : ""sv;
}

ImageShape shape_of(std::string_view bytes) {
  const Format* format = format_of(bytes);
  if (!format)
    throw std::invalid_argument{"it is no PNG, JPEG, GIF or WebP image; convert it to PNG or JPEG"};
  const auto [width, height] = format->size_of(Cursor{bytes});
  if (width == 0 || height == 0 || std::max(width, height) > INT32_MAX) throw_damaged();
  return {format->media_type, static_cast<int>(width), static_cast<int>(height)};
}

}  // namespace tenter
