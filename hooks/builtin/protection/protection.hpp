#pragma once

#include <tenter/hooks/builtin/protect_paths.hpp>
#include <tenter/shell/command_pattern.hpp>
#include <tenter/tools/glob.hpp>

namespace tenter {

/// Which files are protected, and from what.
class Protection {
 public:
  struct Rule {
    std::string pattern;
    Glob glob;
    /// The pattern as a path, if it has no wildcard.
    std::filesystem::path literal;
    std::string advice;
    std::filesystem::path folder;
    std::vector<CommandPattern> exceptions;

    /// Where its pattern starts, for a call in the workspace `root`.
    [[nodiscard]] std::filesystem::path start_in(const std::filesystem::path& root) const {
      return folder.empty() ? root : folder;
    }

    /// Whether the call's commands are all among the exceptions, or only read.
    [[nodiscard]] bool excepts(const Invocation& call) const;
  };

  Protection(const std::vector<ProtectedPath>& paths, ProtectionOptions options);

  [[nodiscard]] const std::vector<Rule>& rules() const { return rules_; }

  /// The outermost folder that a rule starts at: `root`, or one above it.
  [[nodiscard]] std::filesystem::path project_of(const std::filesystem::path& root) const;

  /// Null if none of the user's rules protects the file.
  [[nodiscard]] const Rule* rule_for(const std::filesystem::path& file,
                                     const std::filesystem::path& root) const;

  /// True if it takes no look at the disk to tell that the file is neither protected nor a control
  /// file, under any name. False leaves that open.
  [[nodiscard]] bool is_plainly_unprotected(const std::filesystem::path& file,
                                            const Invocation& call) const;

  /// For the model, if the call shows a change to a protected file; else empty. Blocks.
  [[nodiscard]] std::string refusal_of(const Invocation& call) const;

  /// The settings, and git's hooks and config, under all of their names. Blocks.
  [[nodiscard]] std::vector<std::filesystem::path> control_files(const Invocation& call) const;
  /// What it protects outside the workspace, where a call without a sandbox could write. Blocks.
  [[nodiscard]] std::vector<std::filesystem::path> paths_outside(const Invocation& call) const;
  /// The protected names that are symlinks to `file`, or to a folder above it.
  [[nodiscard]] std::vector<std::filesystem::path> links_to(
      const std::filesystem::path& file, const std::filesystem::path& root) const;

 private:
  /// Whether the kernel's cache shows that no control file has a second name or an unusual place.
  [[nodiscard]] bool has_plain_control_files(const std::string& root, bool is_fenced) const;
  [[nodiscard]] std::vector<std::filesystem::path> all_names(
      const shell::FileUse& use, const std::filesystem::path& root) const;

  std::vector<Rule> rules_;
  ProtectionOptions options_;
};

}  // namespace tenter
