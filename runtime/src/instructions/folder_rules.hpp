#pragma once

#include <filesystem>
#include <memory>
#include <set>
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

  /// Notes where a call that ran has worked.
  void visit(const Invocation& call);
  [[nodiscard]] bool has_unread() const { return !unread_.empty(); }
  /// Reads the rules of the folders that are new, for the session's next message.
  Task<> brief(Session& session);

 private:
  void visit(const std::filesystem::path& path);

  const ProjectRules* rules_;
  /// Null until there is something to read.
  std::shared_ptr<RuleReader> reader_;
  std::unordered_set<std::string> visited_;
  /// In this order, a folder precedes those inside it.
  std::set<std::filesystem::path> unread_;
};

}  // namespace tenter
