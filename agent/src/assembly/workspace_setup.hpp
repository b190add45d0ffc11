#pragma once

#include <memory>
#include <optional>

#include <tenter/agent/agent_options.hpp>
#include <tenter/runtime/context_manager.hpp>
#include <tenter/runtime/project_rules.hpp>
#include <tenter/runtime/skills.hpp>

#include "policy/policy.hpp"

namespace tenter {

/// What a policy comes to in one workspace, with that workspace's rules and skills.
struct WorkspaceSetup {
  /// Blocks, and throws `UsageError`.
  WorkspaceSetup(std::shared_ptr<const Policy> its_policy, const Workspace& workspace,
                 SettingsScope scope, const AgentOptions& options);

  [[nodiscard]] const PermissionGuard& guard() const {
    return own_guard ? *own_guard : policy->guard();
  }
  [[nodiscard]] std::vector<std::string> warnings() const;

  std::shared_ptr<const Policy> policy;
  ToolSet tools;
  std::vector<std::string> subagent_warnings;
  SkillSet skills;
  /// Absent in a dry run.
  std::optional<ProjectRules> rules;
  std::string system_prompt;
  /// The part of it that the user or the operator wrote.
  std::string written_prompt;
  ContextManager context;

  /// Where a tenant's settings restrict the operator's. The hook stands beside the operator's, so
  /// that it cannot make exceptions to that one.
  std::optional<PermissionGuard> own_guard;
  std::optional<Hook> protection;
  PolicyStamp stamp;

 private:
  void add_runtime_tools(const Workspace& workspace, SettingsScope scope,
                         const AgentOptions& options);
  void restrict_by(Settings own);
};

}  // namespace tenter
