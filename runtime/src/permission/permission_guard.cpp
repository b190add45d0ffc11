#include <algorithm>
#include <array>

#include <boost/algorithm/string/predicate.hpp>

#include <tenter/runtime/permission_guard.hpp>

#include "permission/unasked.hpp"

namespace tenter {
namespace {

using Action = Ruling::Action;

struct ModeName {
  PermissionMode mode;
  std::string_view name;
};

constexpr std::array<ModeName, 5> mode_names{{{PermissionMode::standard, "default"},
                                              {PermissionMode::accept_edits, "acceptEdits"},
                                              {PermissionMode::plan, "plan"},
                                              {PermissionMode::dont_ask, "dontAsk"},
                                              {PermissionMode::bypass, "bypassPermissions"}}};

/// Why a person should look at the call; empty if the mode lets it run.
std::string_view concern(PermissionMode mode, const Effects& effects) {
  if (mode == PermissionMode::bypass) return {};
  if (!std::ranges::all_of(effects.reads, &ResolvedPath::inside_workspace) ||
      !std::ranges::all_of(effects.writes, &ResolvedPath::inside_workspace)) {
    return "it reaches outside the workspace";
  }
  if (!effects.commands.empty()) return "it runs a command";
  if (effects.unknown) return "its effects are unknown";
  if (!effects.writes.empty() && mode != PermissionMode::accept_edits) return "it edits a file";
  return {};
}

}  // namespace

std::string_view to_string(PermissionMode mode) {
  return std::ranges::find(mode_names, mode, &ModeName::mode)->name;
}

std::optional<PermissionMode> parse_permission_mode(std::string_view name) {
  for (const ModeName& known : mode_names) {
    if (boost::algorithm::iequals(name, known.name)) return known.mode;
  }
  return std::nullopt;
}

Ruling PermissionGuard::judge(const Invocation& call, const Decision& hooks) const {
  if (hooks.skipped()) return {Action::deny, hooks.decided_by, hooks.text};
  if (hooks.action == Verdict::Action::allow) return {Action::allow, hooks.decided_by};

  const std::string mode = "mode:" + std::string{to_string(mode_)};
  const std::string_view reason = concern(mode_, call.effects());
  if (mode_ == PermissionMode::plan && !reason.empty()) {
    return {Action::deny, mode, "Plan mode allows reading only. Describe the change instead."};
  }
  Ruling ruling =
      hooks.action == Verdict::Action::ask
          ? Ruling{Action::ask, hooks.decided_by, hooks.text}
          : Ruling{reason.empty() ? Action::allow : Action::ask, mode, std::string{reason}};
  if (ruling.action == Action::ask && mode_ == PermissionMode::dont_ask) deny_unasked(ruling);
  return ruling;
}

}  // namespace tenter
