#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <unordered_set>

#include <tenter/io/task.hpp>
#include <tenter/runtime/project_rules.hpp>
#include <tenter/tools/invocation.hpp>

namespace tenter {

class Session;

/// Gives one run's model the rules of the subfolders and the files that it works on.
class FolderRules {
 public:
  /// With no `rules`, it does nothing.
  explicit FolderRules(const ProjectRules* rules) : rules_{rules} {}

  /// For `record::Intent::places`.
  [[nodiscard]] std::vector<std::string> new_places_of(const Invocation& call) const;
  /// Reads the rules for the session's `places`, and adds the new ones to its next message.
  Task<> brief(Session& session);

 private:
  const ProjectRules* rules_;
  /// Null until there is something to read.
  std::shared_ptr<RuleReader> reader_;
  /// The files and folders whose rules it has read.
  std::unordered_set<std::string> visited_;
};

}  // namespace tenter
