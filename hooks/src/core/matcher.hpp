#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace re2 {
class RE2;
}  // namespace re2

namespace tenter {

class ToolSet;

/// A compiled `HookOptions::matcher`.
class Matcher {
 public:
  /// Throws `std::invalid_argument`.
  explicit Matcher(std::string_view text);

  [[nodiscard]] bool matches(std::string_view tool) const {
    return (names_.empty() && !expression_) || matches_either_name(tool);
  }

  /// False only for a list of names that fits none of `tools`, and no tool that may come later or
  /// that another agent has.
  [[nodiscard]] bool could_match_any(const ToolSet& tools) const;

  /// Empty unless it is a list of names.
  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  /// A matcher takes a tool by its own name, or by this one.
  static std::string other_name(std::string_view tool);

 private:
  [[nodiscard]] bool matches_either_name(std::string_view tool) const;

  std::vector<std::string> names_;
  std::shared_ptr<const re2::RE2> expression_;
  std::shared_ptr<const re2::RE2> exception_;
};

}  // namespace tenter
