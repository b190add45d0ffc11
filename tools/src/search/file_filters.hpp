#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>

#include <tenter/tools/glob.hpp>
#include <tenter/tools/guard.hpp>
#include <tenter/tools/tool.hpp>

namespace tenter {

/// Applies the model's glob. ripgrep's own `--glob` would override `.gitignore`.
class FileFilter {
 public:
  FileFilter(std::string_view pattern, const ResolvedPath& start);

  [[nodiscard]] bool accepts(std::string_view file) const;
  /// What is wrong with the pattern, unless its brackets and braces are part of a name; or nothing.
  [[nodiscard]] std::string syntax_problem() const;

 private:
  std::string start_;
  std::string pattern_;
  std::optional<Glob> glob_;
};

/// Keeps out the files that guards have hidden, and says why.
class HiddenFileFilter {
 public:
  HiddenFileFilter(const Invocation& call, bool shows_content);

  /// The files come in order, so each is judged once.
  bool hides(std::string_view file);
  [[nodiscard]] ToolResult noted_in(ToolResult result) const;

 private:
  std::filesystem::path root_;
  std::span<const HiddenFiles> rules_;
  bool shows_content_;
  std::string last_file_;
  bool hides_last_ = false;
  std::set<std::string> reasons_;
};

}  // namespace tenter
