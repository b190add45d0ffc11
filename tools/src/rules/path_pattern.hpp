#pragma once

#include <optional>

#include <tenter/shell/analysis.hpp>
#include <tenter/tools/glob.hpp>

namespace tenter {

/// What stands in the parentheses of `Read(~/.ssh/**)` or `Edit(src/**)`.
class PathPattern {
 public:
  /// With no `folder`, it starts at the `root` that each function is given. Throws
  /// `std::invalid_argument`.
  PathPattern(std::string_view text, const std::filesystem::path& folder, Glob::Brackets brackets);

  /// Takes a `!pattern` that follows this one. As in Claude Code, it has no effect on a pattern
  /// that starts with `/` or `~/`, nor inside a folder that is caught as a whole.
  void add_exception(const Glob& exception);

  /// For a rule that restricts: by any of the file's names, and `name/**` at any depth.
  [[nodiscard]] bool catches(const std::filesystem::path& file,
                             const std::filesystem::path& root) const;
  [[nodiscard]] bool catches(const shell::FileUse& use, const std::filesystem::path& root) const;

  /// The folder or file under which it matches, as far as it spells that out.
  [[nodiscard]] std::filesystem::path start_in(const std::filesystem::path& root) const;

  /// For a rule that allows: by all of its names.
  [[nodiscard]] bool allows(const shell::FileUse& use, const std::filesystem::path& root) const;

 private:
  struct Parts;
  PathPattern(const Parts& parts, std::filesystem::path folder, Glob::Brackets brackets);
  static Parts parts_of(std::string_view text);

  [[nodiscard]] bool excepts(const std::filesystem::path& file,
                             const std::filesystem::path& base) const;
  [[nodiscard]] std::filesystem::path base_in(const std::filesystem::path& root) const;

  std::filesystem::path folder_;
  /// Where the pattern starts: absolute, or from `folder_`.
  std::filesystem::path base_;
  /// What follows, up to the part with the first wildcard.
  std::filesystem::path literal_;
  Glob glob_;
  std::optional<Glob> at_any_depth_;
  bool takes_exceptions_;
  /// It ends in `/` or `/**`.
  bool names_folders_;
  std::vector<Glob> exceptions_;
};

}  // namespace tenter
