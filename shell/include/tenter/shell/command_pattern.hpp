#pragma once

#include <memory>

#include <tenter/shell/analysis.hpp>

namespace tenter {

enum class Match { no, maybe, yes };

/// What stands in the parentheses of `Bash(git push *)`.
class CommandPattern {
 public:
  explicit CommandPattern(std::string_view text);

  /// For a rule that restricts. It looks past variables, folders and git's own options, takes
  /// flags in any order, and a colon for a space. `maybe`: that depends on what is not known.
  [[nodiscard]] Match catches(const shell::Command& command) const;
  /// For what one simple command cannot show, such as `curl * | sh`.
  [[nodiscard]] Match catches(std::string_view code, const shell::Analysis& analysis) const;

  /// For a rule that allows. It takes the command as it stands.
  [[nodiscard]] bool allows(const shell::Command& command, std::string_view root) const;
  /// Whether it has no wildcard, and is this very code.
  [[nodiscard]] bool spells(std::string_view code) const;

 private:
  [[nodiscard]] bool fits(std::string_view text) const;
  [[nodiscard]] bool could_fit(std::string_view text) const;

  /// Without quotes, and with NUL for each wildcard.
  std::string pattern_;
  std::string written_;
  /// The same for `Arguments::fit`, after the program's name; empty if it cannot be put so.
  std::string program_;
  std::string shape_;
  /// For one like `rm:-rf:*`: the same with spaces for its colons. Usually null.
  std::shared_ptr<const CommandPattern> spaced_;
};

/// Which of `patterns` are needed to allow all that the analysis found, beside what only reads;
/// nothing if they do not suffice.
std::optional<std::vector<std::size_t>> patterns_allowing(
    std::span<const CommandPattern* const> patterns, const shell::Analysis& analysis,
    std::string_view root);

/// A pattern that allows `command`, and others like it where that is safe; empty if there is none.
std::string pattern_for(const shell::Command& command);

/// The pattern that is `code` and nothing else.
std::string exact_pattern(std::string_view code);

}  // namespace tenter
