#pragma once

#include "loop/judgement.hpp"
#include "snapshots/store.hpp"

// What deny rules and hooks are given to judge a list of changes. `started` is the call's time.
namespace tenter {

/// One for each `Edit` deny rule that the changes break. Must be awaited shielded.
Task<std::vector<Rejection>> rejections_by_rules(const PermissionGuard& guard, Invocation call,
                                                 std::span<const Change> changes,
                                                 std::int64_t started);

/// `are_on_record`: the session's latest change set holds these changes already.
ApplyContext apply_context(const Judgement& judgement, std::vector<Change> changes,
                           std::int64_t started, const Store& store, std::string session,
                           bool are_on_record = false);

}  // namespace tenter
