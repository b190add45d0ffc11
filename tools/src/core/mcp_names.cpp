#include "core/mcp_names.hpp"

#include <map>

#include <fmt/format.h>

#include <tenter/io/strings.hpp>

#include "text/portable_name.hpp"

namespace tenter::mcp {
namespace {

/// Twice what the protocol advises.
constexpr std::size_t max_tool_bytes = 256;

}  // namespace

std::string prefix_for(std::string_view server) {
  const std::string text = with_portable_characters(server);
  std::string label;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view word = take_field(rest, "_");
    if (!word.empty() && !label.empty()) label += '_';
    label += word;
  }
  if (label.empty()) label = with_digest("server", server, max_portable_name_bytes);
  return fmt::format("mcp__{}__", label);
}

std::vector<std::string> names_for(std::string_view prefix, std::span<const std::string> tools) {
  std::map<std::string, int> uses;
  for (const std::string& tool : tools) ++uses[with_portable_characters(tool)];
  std::vector<std::string> names;
  for (const std::string& tool : tools) {
    const std::string text = with_portable_characters(tool);
    const bool will_do = text.size() <= max_tool_bytes && (text == tool || uses[text] == 1);
    names.push_back(
        fmt::format("{}{}", prefix, will_do ? text : with_digest(text, tool, max_tool_bytes)));
  }
  return names;
}

}  // namespace tenter::mcp
