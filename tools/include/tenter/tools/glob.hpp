#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

namespace re2 {
class RE2;
}  // namespace re2

namespace tenter {

/// One gitignore pattern, with `{a,b}` added. It matches a file, or any folder above the file,
/// whether their accents are composed or not.
class Glob {
 public:
  enum class Brackets {
    syntax,
    /// For a pattern that grants nothing: `app/[id]/**` also matches a folder of that very name.
    also_literal,
  };

  /// Throws `std::invalid_argument`, saying how to write the pattern.
  explicit Glob(std::string_view pattern, Brackets brackets = Brackets::syntax);

  /// `file` is relative to the folder that the pattern belongs to. A leading `!` is not applied.
  [[nodiscard]] bool matches(std::string_view file) const;

  /// The same for an absolute path. Outside `root`, only a pattern for any depth can match.
  [[nodiscard]] bool matches(const std::filesystem::path& file,
                             const std::filesystem::path& root) const;

  [[nodiscard]] bool negated() const { return negated_; }

 private:
  std::shared_ptr<const re2::RE2> expression_;
  std::string text_;
  bool negated_ = false;
};

}  // namespace tenter
