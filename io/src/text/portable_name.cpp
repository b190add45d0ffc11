#include "text/portable_name.hpp"

#include <fmt/format.h>

#include "text/digest.hpp"
#include "text/slices.hpp"

namespace tenter {
namespace {

constexpr std::string_view mcp_start = "mcp__";
constexpr std::string_view separator = "__";
constexpr std::size_t max_server_bytes = 32;
constexpr std::size_t digest_bytes = 8;

std::string fitted(std::string_view part, std::string_view original, std::size_t size) {
  if (part.size() <= size) return std::string{part};
  return with_digest(part, original.empty() ? part : original, size);
}

}  // namespace

std::string with_portable_characters(std::string_view text) {
  std::string plain;
  for (const char c : text) {
    if (!continues_character(c)) plain += is_portable_name({&c, 1}) ? c : '_';
  }
  return plain;
}

std::string with_digest(std::string_view text, std::string_view original, std::size_t size) {
  return fmt::format("{}-{}", text.substr(0, size - digest_bytes - 1),
                     sha256({original}).substr(0, digest_bytes));
}

bool has_short_form(std::string_view tool) {
  if (!tool.starts_with(mcp_start)) return false;
  const auto server_bytes = tool.substr(mcp_start.size()).find(separator);
  return server_bytes != std::string_view::npos &&
         (server_bytes > max_server_bytes || tool.size() > max_portable_name_bytes);
}

std::string short_form(std::string_view tool, std::string_view original_server,
                       std::string_view original_tool) {
  if (!has_short_form(tool)) return std::string{tool};
  tool.remove_prefix(mcp_start.size());
  const std::string_view server = tool.substr(0, tool.find(separator));
  tool.remove_prefix(server.size() + separator.size());
  const std::string prefix = fmt::format(
      "{}{}{}", mcp_start, fitted(server, original_server, max_server_bytes), separator);
  return prefix + fitted(tool, original_tool, max_portable_name_bytes - prefix.size());
}

}  // namespace tenter
