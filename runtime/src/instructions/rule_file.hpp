#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "instructions/prose_file.hpp"

namespace tenter {

struct RuleFile {
  std::filesystem::path path;
  Prose prose;
  /// It is imported, or one of a `rules` folder.
  bool is_extra = false;

  /// For the model, with at most `max_bytes` of the file.
  [[nodiscard]] std::string quoted(std::size_t max_bytes, std::vector<std::string>& warnings) const;
};

}  // namespace tenter
