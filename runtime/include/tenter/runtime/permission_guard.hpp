#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tenter/hooks/hook_manager.hpp>
#include <tenter/runtime/approval.hpp>

namespace tenter {

/// What runs without approval. In every mode, calls that only read in the workspace do.
enum class PermissionMode {
  /// `default`: everything else asks.
  standard,
  /// `acceptEdits`: edits in the workspace and sandboxed commands run too.
  accept_edits,
  /// `plan`: everything else is denied.
  plan,
  /// `dontAsk`: whatever would ask is denied.
  dont_ask,
  /// `bypassPermissions`: everything runs, unless a rule or a hook objects.
  bypass,
};

/// The name in flags and settings.
std::string_view to_string(PermissionMode mode);
/// The reverse, in any letter case.
std::optional<PermissionMode> parse_permission_mode(std::string_view name);

/// The rules of one settings file. A `!` rule makes an exception to no other file's.
struct ScopedRules {
  std::vector<std::string> allow;
  std::vector<std::string> ask;
  std::vector<std::string> deny;
  /// Where their paths start: absolute, with symlinks resolved. Empty: at each call's workspace.
  std::filesystem::path folder;
};

/// In Claude Code's syntax, such as `Bash(git *)`, `Edit(src/**)` or `mcp__db__*`.
struct PermissionRules {
  std::vector<std::string> allow;
  std::vector<std::string> ask;
  std::vector<std::string> deny;
  std::vector<ScopedRules> scoped;
};

/// Ways to make a guard stricter.
struct Restrictions {
  std::optional<PermissionMode> mode;
  std::vector<std::string> ask;
  std::vector<std::string> deny;
  /// No other tool may be called. `mcp__SERVER` stands for all of that server's, and
  /// `Bash(git *)` for the calls that it matches.
  std::optional<std::vector<std::string>> tools;
};

/// Whether `mode` lets nothing run that `bound` would deny or ask about.
bool is_within(PermissionMode mode, PermissionMode bound);

/// The guard's decision on one call.
struct Ruling {
  enum class Action { allow, ask, deny };

  Action action = Action::deny;
  /// A hook's name, `rule:` and a rule, or `mode:` and the mode's name.
  std::string decided_by;
  /// For the person if it asks, and for the model if it denies.
  std::string reason;
  /// If it asks: what `Approval::allow_always` would grant.
  std::vector<std::string> rules;
  /// What `decided_by` names.
  Decider decider = Decider::none;
  /// It is, or has settled, a request for approval; or it denies because nobody can be asked.
  bool needed_approval = false;
};

namespace detail {
struct RuleBook;
}  // namespace detail

/// Decides whether a call that the hooks let through may run. One guard serves many sessions.
class PermissionGuard {
 public:
  /// With no approver, a run denies what asks, unless a `permission_request` hook allows it.
  /// Throws `std::invalid_argument` for a bad rule.
  explicit PermissionGuard(PermissionMode mode = PermissionMode::standard, Approver approver = {},
                           const PermissionRules& rules = {});

  /// A deny rule comes first; then an ask, from a hook or a rule; then an allow, from a hook, a
  /// rule or the mode.
  [[nodiscard]] Ruling judge(const Invocation& call, const Decision& hooks = {}) const;

  /// Whether a rule denies every call of the tool, so that the model is not told of it.
  [[nodiscard]] bool hides(std::string_view tool) const;

  /// A guard that allows no more than this one, whatever it is given. Throws
  /// `std::invalid_argument` for a bad rule.
  [[nodiscard]] PermissionGuard restricted(const Restrictions& restrictions) const;

  [[nodiscard]] PermissionMode mode() const { return mode_; }
  [[nodiscard]] const Approver& approver() const { return approver_; }

 private:
  friend struct detail::RuleBook;

  PermissionMode mode_;
  Approver approver_;
  std::shared_ptr<const detail::RuleBook> rules_;
};

}  // namespace tenter
