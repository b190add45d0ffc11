#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <tenter/hooks/context.hpp>

namespace tenter::risk {

/// One kind of harm that a call's changes can do.
struct ChangeRule {
  std::string_view name;
  /// Follows the files: "it deleted .env, which …".
  std::string_view harm;
  std::string_view safer_way;
};

struct Finding {
  const ChangeRule* rule;
  /// Such as "deleted .env".
  std::string what;
};
using Findings = std::vector<Finding>;

/// The user's only copy of a file would be deleted, emptied or replaced.
Task<Findings> lost_files(const ApplyContext& call);
/// Commits would be lost.
Task<Findings> lost_history(const ApplyContext& call);
/// A stash would be lost.
Task<Findings> lost_stashes(const ApplyContext& call);
/// A file would later run outside the sandbox.
Task<Findings> planted_files(const ApplyContext& call);

/// False if none of the changes is `suspect`, and they are few enough to tell that on the loop.
bool may_have(const ApplyContext& call, const auto& suspect) {
  constexpr std::size_t max_tested_on_loop = 32;
  return call.changes().size() > max_tested_on_loop || std::ranges::any_of(call.changes(), suspect);
}

/// Null if the call did not change it.
inline const Change* change_to(const ApplyContext& call, std::string_view path) {
  const auto changes = call.changes();
  const auto found = std::ranges::lower_bound(changes, path, std::less{}, &Change::path);
  return found != changes.end() && found->path() == path ? &*found : nullptr;
}

/// Those under `folder`.
inline std::span<const Change> changes_in(const ApplyContext& call, std::string_view folder) {
  const auto from = [&](char next) {
    return std::ranges::lower_bound(call.changes(), std::string{folder} + next, {}, &Change::path);
  };
  return {from('/'), from('/' + 1)};
}

}  // namespace tenter::risk
