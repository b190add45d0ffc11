#include "changes/references.hpp"

#include <algorithm>
#include <set>

#include <tenter/io/strings.hpp>
#include <tenter/shell/word.hpp>

namespace tenter::risk {
namespace {

/// Whether a reflog shows only what came from elsewhere, as that of a build's dependency does.
bool only_followed(std::string_view reflog) {
  return !reflog.empty() && std::ranges::all_of(lines_of(reflog), [](std::string_view line) {
    take_field(line, "\t");
    return line.empty() || shell::one_of(line, "clone: *|checkout: *|reset: *|*: Fast-forward");
  });
}

}  // namespace

References packed_references(std::string_view text) {
  References references;
  for (std::string_view line : lines_of(text)) {
    const std::string_view commit = take_field(line, " ");
    references.emplace(line, commit);
  }
  return references;
}

bool is_commit_id(std::string_view text) {
  return text.size() >= 40 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool has_unpushed_work(const References& references, std::string_view reflog) {
  if (references.contains("refs/stash")) return true;
  if (only_followed(reflog)) return false;
  std::set<std::string_view> local;
  std::set<std::string_view> remote;
  for (const auto& [name, commit] : references) {
    if (shell::one_of(name, "HEAD|refs/heads/*") && !commit.starts_with("ref:"))
      local.insert(commit);
    if (name.starts_with("refs/remotes/")) remote.insert(commit);
  }
  return !std::ranges::includes(remote, local);
}

}  // namespace tenter::risk
