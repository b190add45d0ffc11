#include "text/utf16.hpp"

#include <iterator>

#include <utf8.h>

#include <tenter/io/text.hpp>

namespace tenter {
namespace {

constexpr std::size_t unit_bytes = 2;
constexpr std::uint32_t replacement_character = 0xFFFD;

std::uint32_t unit_at(std::string_view bytes, std::size_t at, std::endian order) {
  const std::uint32_t first = static_cast<unsigned char>(bytes[at]);
  const std::uint32_t second = static_cast<unsigned char>(bytes[at + 1]);
  return order == std::endian::big ? (first << 8U) | second : (second << 8U) | first;
}

bool is_lead(std::uint32_t unit) {
  return (unit & 0xFC00U) == 0xD800U;
}

bool is_trail(std::uint32_t unit) {
  return (unit & 0xFC00U) == 0xDC00U;
}

}  // namespace

std::optional<std::endian> utf16_order(std::string_view bytes) {
  using namespace std::string_view_literals;
  if (bytes.starts_with("\xFE\xFF")) return std::endian::big;
  const bool is_utf32 = bytes.starts_with("\xFF\xFE\0\0"sv);
  if (bytes.starts_with("\xFF\xFE") && !is_utf32) return std::endian::little;
  return std::nullopt;
}

std::string take_utf16(std::string_view& bytes, std::endian order) {
  std::string text;
  for (; bytes.size() >= unit_bytes; bytes.remove_prefix(unit_bytes)) {
    std::uint32_t c = unit_at(bytes, 0, order);
    if (is_lead(c)) {
      if (bytes.size() < 2 * unit_bytes) break;
      if (const std::uint32_t next = unit_at(bytes, unit_bytes, order); is_trail(next)) {
        c = 0x10000U + ((c & 0x3FFU) << 10U) + (next & 0x3FFU);
        bytes.remove_prefix(unit_bytes);
      }
    }
    utf8::unchecked::append(is_lead(c) || is_trail(c) ? replacement_character : c,
                            std::back_inserter(text));
  }
  return text;
}

std::string decode_utf16(std::string bytes) {
  const auto order = utf16_order(bytes);
  if (!order) return bytes;
  std::string_view rest = std::string_view{bytes}.substr(unit_bytes);
  std::string text = take_utf16(rest, *order);
  if (!rest.empty()) utf8::unchecked::append(replacement_character, std::back_inserter(text));
  return text;
}

std::string encode_utf16(std::string_view text, std::endian order) {
  const std::string valid = to_utf8(std::string{text});
  std::u16string units = u"\uFEFF";
  utf8::unchecked::utf8to16(valid.begin(), valid.end(), std::back_inserter(units));
  std::string bytes;
  bytes.reserve(units.size() * unit_bytes);
  for (const unsigned unit : units) {
    const auto high = static_cast<char>(unit >> 8U);
    const auto low = static_cast<char>(unit & 0xFFU);
    bytes += order == std::endian::big ? high : low;
    bytes += order == std::endian::big ? low : high;
  }
  return bytes;
}

}  // namespace tenter
