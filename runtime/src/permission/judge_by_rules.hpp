#pragma once

#include <optional>

#include <tenter/runtime/permission_guard.hpp>

namespace tenter {

/// What the guard's deny and ask rules alone say of the call. Nothing if none is about it.
std::optional<Ruling> judge_by_rules(const PermissionGuard& guard, const Invocation& call);

}  // namespace tenter
