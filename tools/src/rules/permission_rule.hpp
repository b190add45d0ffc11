#pragma once

#include <tenter/shell/command_pattern.hpp>
#include <tenter/tools/invocation.hpp>

#include "rules/host_pattern.hpp"
#include "rules/path_pattern.hpp"

namespace tenter {

/// Where a rule stands.
struct RuleContext {
  enum class List { none, allow, deny_or_ask };

  /// Where its path starts. Empty: at the call's workspace.
  std::filesystem::path folder;
  List list = List::none;
};

/// One rule in Claude Code's syntax, such as `Bash(git *)`, `Edit(src/**)` or `mcp__db__*`.
class PermissionRule {
 public:
  /// Throws `std::invalid_argument`, saying how to write it.
  explicit PermissionRule(std::string_view text, const RuleContext& context = {});

  /// Whether it is one like `Read(!sample.env)`, which only `add_exception` has a use for.
  [[nodiscard]] bool is_exception() const { return exception_.has_value(); }
  void add_exception(const PermissionRule& exception);

  [[nodiscard]] const std::string& text() const { return text_; }

  /// Whether it is about every call of this tool.
  [[nodiscard]] bool covers_tool(std::string_view tool) const;
  /// `covers_tool`, where a rule for a whole MCP server also covers the calls for its resources.
  [[nodiscard]] bool covers_call(const Invocation& call) const;

  /// As `deny` or `ask`: whether any part of the call matches.
  [[nodiscard]] Match catches(const Invocation& call) const;
  /// As a hook's condition: the same, but a path counts only if the tool itself declares it, and
  /// what is uncertain does.
  [[nodiscard]] bool selects(const Invocation& call) const;

  /// Null for a rule of another kind.
  [[nodiscard]] const CommandPattern* command() const { return command_ ? &*command_ : nullptr; }
  [[nodiscard]] const HostPattern* host() const { return host_ ? &*host_ : nullptr; }
  [[nodiscard]] const PathPattern* read_path() const;
  [[nodiscard]] const PathPattern* edit_path() const;
  /// As `allow`: whether `tool` may change this file.
  [[nodiscard]] bool allows_change(std::string_view tool, const shell::FileUse& use,
                                   const std::filesystem::path& root) const;

 private:
  enum class Family { other, read, edit };

  void read_specifier(std::string_view specifier, const RuleContext& context);
  [[nodiscard]] Match catches_commands(const Invocation& call) const;
  [[nodiscard]] bool catches_argument(const Invocation& call) const;
  [[nodiscard]] bool is_about(std::string_view tool, const shell::FileUse& use) const;

  std::string text_;
  /// The external name, if it is a standard tool. It may hold wildcards.
  std::string tool_;
  Family family_ = Family::other;
  std::optional<CommandPattern> command_;
  std::optional<PathPattern> path_;
  std::optional<HostPattern> host_;
  std::optional<Glob> exception_;
  /// `name:value`, or any argument's value.
  std::string argument_;
};

}  // namespace tenter
