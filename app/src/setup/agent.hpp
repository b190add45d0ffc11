#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <tenter/runtime/context_manager.hpp>
#include <tenter/runtime/project_rules.hpp>
#include <tenter/runtime/run_agent.hpp>
#include <tenter/runtime/skills.hpp>
#include <tenter/runtime/snapshots.hpp>

#include "setup/live_policy.hpp"
#include "setup/model_setup.hpp"

namespace tenter::app {

/// The flags that shape an agent.
struct AgentChoice {
  SettingsSources settings;
  ModelChoice model;
  Limits limits;
  /// 0: not given.
  std::int64_t context_tokens = 0;
  std::string system_prompt;
  std::vector<std::string> appended_prompts;
  std::string skill;
  std::vector<Hook> extra_hooks;
  bool is_interactive = false;
  /// Absent: the terminal, if there is one.
  Approver approver;
};

Snapshots snapshots_of(const Settings& settings);
std::string system_prompt_of(const AgentChoice& choice, const Settings& settings,
                             const Workspace& workspace);

/// All that flags, settings, rules and skills decide. Making one finds their mistakes before
/// anything runs. Its functions block, and throw `UsageError`.
class Agent {
 public:
  Agent(AgentChoice choice, const Workspace& workspace);

  /// Reads the files again, between runs. Gives the policy that was replaced, if any, for the
  /// caller to close.
  [[nodiscard]] std::shared_ptr<const Policy> refresh();
  /// An empty `base_url` is the one that this provider last had.
  void switch_model(const std::string& spec, const std::string& base_url);

  /// They point into this object, until it is refreshed.
  [[nodiscard]] RunOptions run_options(const EventEmitter& events) const;

  [[nodiscard]] const Workspace& workspace() const { return workspace_; }
  [[nodiscard]] const Policy& policy() const { return *policy_.current(); }
  [[nodiscard]] Model& model() const { return *model_; }
  [[nodiscard]] const std::string& model_spec() const { return choice_.model.spec; }
  [[nodiscard]] const SkillSet& skills() const { return skills_; }
  [[nodiscard]] const Snapshots& snapshots() const { return snapshots_; }
  [[nodiscard]] std::int64_t context_tokens() const { return context_.context_tokens; }

 private:
  void read_instructions();

  AgentChoice choice_;
  Workspace workspace_;
  LivePolicy policy_;
  std::unique_ptr<Model> model_;
  /// The last choice for each provider.
  std::map<std::string, ModelChoice> earlier_models_;
  Snapshots snapshots_;
  ContextManager context_;
  std::optional<ProjectRules> rules_;
  SkillSet skills_;
  std::set<std::string> shown_warnings_;
};

}  // namespace tenter::app
