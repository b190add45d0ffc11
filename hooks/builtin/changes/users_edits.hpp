#pragma once

#include "changes/repository.hpp"

// Follows the user's uncommitted work through what the session does with git.
namespace tenter::risk {

/// Whether the session has put such work into the commits that `selection` gives to `git rev-list`,
/// and it would be gone with them.
Task<bool> holds_users_work(const ApplyContext& call, const Repository& repository,
                            std::vector<std::string> selection);

/// Whether the user had added lines to this staged file, and the change leaves none of them.
Task<bool> loses_added_lines(const ApplyContext& call, const Repository& repository,
                             const Change& change, std::string staged_blob);

}  // namespace tenter::risk
