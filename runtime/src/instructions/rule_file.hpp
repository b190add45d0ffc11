#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "instructions/prose_file.hpp"

namespace tenter {

struct RuleFile {
  std::filesystem::path path;
  Prose prose;

  /// The first of `candidates` that is readable and not blank. Blocks.
  static std::optional<RuleFile> first_of(std::span<const std::filesystem::path> candidates,
                                          const std::filesystem::path& project,
                                          std::size_t max_bytes,
                                          std::vector<std::string>& warnings);
  static std::optional<RuleFile> in(const std::filesystem::path& folder,
                                    const std::filesystem::path& project, std::size_t max_bytes,
                                    std::vector<std::string>& warnings);

  /// For the model, with at most `max_bytes` of the file.
  [[nodiscard]] std::string quoted(std::size_t max_bytes, std::vector<std::string>& warnings) const;
};

}  // namespace tenter
