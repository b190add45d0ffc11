#include <algorithm>
#include <array>
#include <string_view>

#include <fmt/format.h>

#include <tenter/io/json_line.hpp>

namespace tenter {
namespace {

struct Escape {
  unsigned code = 0;
  /// Of its UTF-8. 0 if the text starts with a character that may stand.
  std::size_t bytes = 0;
};

Escape escape_at(std::string_view text) {
  if (text[0] == '\x7F') return {0x7F, 1};
  if (text[0] == '\xC2' && text.size() > 1 && static_cast<unsigned char>(text[1]) <= 0x9F)
    return {static_cast<unsigned char>(text[1]), 2};
  if (text.starts_with("\u2028")) return {0x2028, 3};
  return text.starts_with("\u2029") ? Escape{0x2029, 3} : Escape{};
}

}  // namespace

std::string as_one_line(std::string serialised) {
  constexpr std::array first_bytes{'\x7F', '\xC2', '\xE2'};
  if (std::ranges::none_of(first_bytes,
                           [&](char byte) { return serialised.find(byte) != std::string::npos; }))
    return serialised;

  std::string line;
  line.reserve(serialised.size());
  for (std::string_view rest = serialised; !rest.empty();) {
    const auto [code, bytes] = escape_at(rest);
    if (bytes == 0) {
      line += rest.front();
    } else {
      line += fmt::format("\\u{:04x}", code);
    }
    rest.remove_prefix(std::max<std::size_t>(bytes, 1));
  }
  return line;
}

}  // namespace tenter
