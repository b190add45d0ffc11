#include "instructions/rule_file.hpp"

#include <array>

#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "text/slices.hpp"

namespace tenter {

namespace fs = std::filesystem;

std::optional<RuleFile> RuleFile::first_of(std::span<const fs::path> candidates,
                                           const fs::path& project, std::size_t max_bytes,
                                           std::vector<std::string>& warnings) {
  for (const fs::path& path : candidates) {
    if (std::error_code missing; !exists(symlink_status(path, missing))) continue;
    try {
      RuleFile file{path, read_prose(path, project, max_bytes)};
      if (!file.prose.text.empty()) return file;
    } catch (const std::exception& error) {
      warnings.push_back(
          fmt::format("the rules in {} are left out: {}", path.native(), error.what()));
    }
  }
  return std::nullopt;
}

std::optional<RuleFile> RuleFile::in(const fs::path& folder, const fs::path& project,
                                     std::size_t max_bytes, std::vector<std::string>& warnings) {
  static constexpr std::array<std::string_view, 3> names{"AGENTS.override.md", "AGENTS.md",
                                                         "CLAUDE.md"};
  return first_of(files_named(folder, names), project, max_bytes, warnings);
}

std::string RuleFile::quoted(std::size_t max_bytes, std::vector<std::string>& warnings) const {
  const std::string_view kept = head_of(prose.text, max_bytes);
  const bool is_cut = prose.is_cut || kept.size() < prose.text.size();
  if (is_cut) {
    warnings.push_back(
        fmt::format("the rules are too long, so {} is cut after {} bytes; shorten it, or move "
                    "parts into skills",
                    path.native(), kept.size()));
  }
  return fmt::format("<rules file=\"{}\">\n{}\n{}</rules>", printable_line(path.native()), kept,
                     is_cut ? "[The rest of this file is left out.]\n" : "");
}

}  // namespace tenter
