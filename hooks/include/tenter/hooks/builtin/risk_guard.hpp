#pragma once

#include <string>
#include <vector>

#include <tenter/hooks/hook.hpp>

namespace tenter {

struct RiskGuardOptions {
  /// The names of rules to turn off, such as `publish`.
  std::vector<std::string> disable;
};

/// `risk_guard`: asks before a call that could destroy work or data, or show a secret, and before
/// a command that does not parse. In `before_apply` it asks before the user's only copy of
/// something is lost, and before a file is planted that would run outside the sandbox. It catches
/// accidents, and is no boundary. Throws `std::invalid_argument`, listing the rules, for an unknown
/// one.
Hook risk_guard_hook(const RiskGuardOptions& options = {});

}  // namespace tenter
