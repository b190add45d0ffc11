#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <tenter/hooks/hook_manager.hpp>
#include <tenter/runtime/approval.hpp>

namespace tenter {

/// What runs without approval. In every mode, calls that change nothing do.
enum class PermissionMode {
  /// `default`: everything else asks.
  standard,
  /// `acceptEdits`: edits in the workspace run too.
  accept_edits,
  /// `plan`: everything else is denied.
  plan,
  /// `dontAsk`: whatever would ask is denied.
  dont_ask,
  /// `bypassPermissions`: everything runs, unless a hook asks.
  bypass,
};

/// The name in flags and settings.
std::string_view to_string(PermissionMode mode);
/// The reverse, in any letter case.
std::optional<PermissionMode> parse_permission_mode(std::string_view name);

struct Ruling {
  enum class Action { allow, ask, deny };

  Action action = Action::deny;
  /// A hook's name, or `mode:` and the mode's.
  std::string decided_by;
  /// For the person if it asks, and for the model if it denies.
  std::string reason;
};

/// Decides whether a call that the hooks let through may run. One guard serves many sessions.
class PermissionGuard {
 public:
  /// With no approver, a run denies what asks, unless a `permission_request` hook allows it.
  explicit PermissionGuard(PermissionMode mode = PermissionMode::standard, Approver approver = {})
      : mode_{mode}, approver_{std::move(approver)} {}

  /// A hook's ask comes first, then a hook's allow, then the mode.
  [[nodiscard]] Ruling judge(const Invocation& call, const Decision& hooks = {}) const;

  [[nodiscard]] PermissionMode mode() const { return mode_; }
  [[nodiscard]] const Approver& approver() const { return approver_; }

 private:
  PermissionMode mode_;
  Approver approver_;
};

}  // namespace tenter
