#pragma once

#include <map>
#include <string>

namespace tenter::risk {

/// From a name such as `refs/heads/main` to its commit.
using References = std::map<std::string, std::string>;

/// Reads the text of `packed-refs`.
References packed_references(std::string_view text);

bool is_commit_id(std::string_view text);

/// Whether a repository has a stash, or commits that no remote has. `reflog` is that of `HEAD`.
bool has_unpushed_work(const References& references, std::string_view reflog);

}  // namespace tenter::risk
