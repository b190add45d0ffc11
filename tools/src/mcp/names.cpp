#include "mcp/names.hpp"

#include <cctype>
#include <map>

#include <fmt/format.h>

#include "text/digest.hpp"
#include "text/slices.hpp"

namespace tenter::mcp {
namespace {

constexpr std::size_t max_name_bytes = 64;
constexpr std::size_t max_server_bytes = 32;
constexpr std::size_t digest_bytes = 8;

std::string plain(std::string_view name) {
  std::string text;
  for (const char c : name) {
    if (continues_character(c)) continue;
    const auto byte = static_cast<unsigned char>(c);
    text += byte < 0x80 && (std::isalnum(byte) != 0 || c == '-') ? c : '_';
  }
  return text;
}

/// `text`, cut so that it ends in a digest of `original` within `size`.
std::string marked(std::string_view text, std::string_view original, std::size_t size) {
  return fmt::format("{}-{}", text.substr(0, size - digest_bytes - 1),
                     sha256({original}).substr(0, digest_bytes));
}

}  // namespace

std::string prefix_for(std::string_view server) {
  const std::string text = plain(server);
  std::string label;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view word = take_field(rest, "_");
    if (!word.empty() && !label.empty()) label += '_';
    label += word;
  }
  if (label.empty() || label.size() > max_server_bytes)
    label = marked(label.empty() ? "server" : label, server, max_server_bytes);
  return fmt::format("mcp__{}__", label);
}

std::vector<std::string> names_for(std::string_view prefix, std::span<const std::string> tools) {
  std::map<std::string, int> uses;
  for (const std::string& tool : tools) ++uses[plain(tool)];
  const std::size_t room = max_name_bytes - prefix.size();
  std::vector<std::string> names;
  for (const std::string& tool : tools) {
    const std::string text = plain(tool);
    const bool will_do = text.size() <= room && (text == tool || uses[text] == 1);
    names.push_back(fmt::format("{}{}", prefix, will_do ? text : marked(text, tool, room)));
  }
  return names;
}

}  // namespace tenter::mcp
