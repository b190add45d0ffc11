#pragma once

#include <optional>

#include "paths/glob.hpp"
#include "shell/analysis.hpp"

namespace tenter {

/// What stands in the parentheses of `Read(~/.ssh/**)` or `Edit(src/**)`.
class PathPattern {
 public:
  /// Throws `std::invalid_argument`.
  explicit PathPattern(std::string_view text);

  /// For a rule that restricts: by any of the file's names, and `name/**` at any depth.
  [[nodiscard]] bool catches(const std::filesystem::path& file,
                             const std::filesystem::path& root) const;
  [[nodiscard]] bool catches(const shell::FileUse& use, const std::filesystem::path& root) const;

  /// For a rule that allows: by all of its names.
  [[nodiscard]] bool allows(const shell::FileUse& use, const std::filesystem::path& root) const;

 private:
  struct Parts;
  explicit PathPattern(const Parts& parts);
  static Parts parts_of(std::string_view text);

  [[nodiscard]] std::filesystem::path base_in(const std::filesystem::path& root) const;

  /// Where the pattern starts: absolute, or from the workspace.
  std::filesystem::path base_;
  Glob glob_;
  std::optional<Glob> at_any_depth_;
};

/// Every absolute path that the use is known by, with wildcards as they were written.
std::vector<std::filesystem::path> names_of(const shell::FileUse& use);

}  // namespace tenter
