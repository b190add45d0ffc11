#pragma once

#include <map>
#include <string>
#include <vector>

#include "changes/references.hpp"

namespace tenter::risk {

class CallFacts;

/// Finds the repositories inside a workspace that hold commits which no remote has. It blocks, and
/// looks at a bounded number of names in all, the nearest first.
class NestedRepositories {
 public:
  explicit NestedRepositories(const CallFacts& facts) : facts_{facts} {}

  /// Their `.git` folders, at or under `folder`. The workspace's own is left out.
  const std::vector<std::string>& unpushed_under(const std::string& folder);

 private:
  std::vector<std::string> search(const std::string& start);
  bool has_unpushed_commits(const std::string& git_folder);
  References references_of(const std::string& git_folder);

  const CallFacts& facts_;
  std::map<std::string, std::vector<std::string>> found_;
  int names_left_ = 50'000;
};

}  // namespace tenter::risk
