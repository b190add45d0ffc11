#pragma once

#include <map>
#include <memory>
#include <set>
#include <vector>

#include <tenter/agent/agent.hpp>
#include <tenter/io/semaphore.hpp>

#include "assembly/tenant_servers.hpp"
#include "assembly/workspace_setup.hpp"
#include "policy/live_policy.hpp"

namespace tenter {

class Background;
class PausedResources;

/// What stands behind an `Agent`: the policy, the model and the stores, and how they are replaced
/// while runs go on with the earlier ones.
class Assembly {
 public:
  Assembly(AgentOptions options, SettingsScope scope, TenantOptions tenants = {});

  static const Assembly& of(const Agent& agent) { return *agent.assembly_; }
  static Assembly& of(Agent& agent) { return *agent.assembly_; }

  void add_hook(const Hook& hook);
  void switch_model(const std::string& name, const std::string& base_url);
  void switch_mode(PermissionMode mode);
  Task<> refresh();
  Task<> close();

  [[nodiscard]] Equipment equipment();
  Task<Equipment> equipment_for(std::filesystem::path workspace);
  /// For a tenant's workspace.
  Task<std::shared_ptr<const WorkspaceSetup>> setup_for(std::filesystem::path workspace);

  [[nodiscard]] const AgentOptions& options() const { return options_; }
  [[nodiscard]] const Workspace& workspace() const { return workspace_; }
  [[nodiscard]] const Policy& policy() const { return *policy_; }
  /// Null for an agent that has tenants.
  [[nodiscard]] const WorkspaceSetup* setup() const { return setup_.get(); }
  [[nodiscard]] const std::optional<Snapshots>& snapshots() const { return snapshots_; }
  [[nodiscard]] const Journal& journal() const { return *options_.journal; }
  [[nodiscard]] const std::string& model_name() const { return model_name_; }
  [[nodiscard]] const std::vector<OfferedModel>& other_models() const { return *other_models_; }

  EventEmitter events;
  const std::shared_ptr<PausedResources> paused;

 private:
  /// Blocks.
  [[nodiscard]] std::shared_ptr<const WorkspaceSetup> set_up(std::shared_ptr<const Policy> policy,
                                                             const AgentOptions& options) const;
  void adopt(std::shared_ptr<Policy> policy);
  void adopt(std::shared_ptr<const WorkspaceSetup> setup);
  /// Blocks. Gives none for a model of the user's own.
  [[nodiscard]] std::vector<OfferedModel> models_for_tenants(const Settings& settings) const;
  void adopt(std::vector<OfferedModel> models);
  Task<> renew_models();
  Task<> close_unused();
  [[nodiscard]] Equipment equipment_of(const std::shared_ptr<const WorkspaceSetup>& setup,
                                       std::shared_ptr<const TenantServers::Servers> servers) const;

  AgentOptions options_;
  SettingsScope scope_;
  Workspace workspace_;
  /// Used off the loop, by one `refresh` at a time.
  LivePolicy files_;
  Semaphore refreshing_{1};
  std::shared_ptr<Policy> policy_;
  /// Until their last runs have ended.
  std::vector<std::shared_ptr<const Policy>> replaced_;
  /// Then, until their hooks' background work has ended.
  std::vector<std::weak_ptr<const Policy>> closing_;
  std::shared_ptr<Background> background_;
  std::shared_ptr<const WorkspaceSetup> setup_;
  std::set<std::string> shown_warnings_;
  std::optional<Snapshots> snapshots_;
  /// For settings that turn snapshots off. Changes still have to wait somewhere.
  std::optional<Snapshots> without_history_;
  TenantServers tenant_servers_;

  std::shared_ptr<Model> model_;
  std::string model_name_;
  std::shared_ptr<const std::vector<OfferedModel>> other_models_ =
      std::make_shared<const std::vector<OfferedModel>>();
  /// The one that `AgentOptions::model_options` were given for.
  std::string given_provider_;
  /// The last for each provider.
  std::map<std::string, ModelOptions> earlier_model_options_;
};

/// Where external hooks get their transcripts. Those of a dry run go with the process.
std::filesystem::path transcripts_of(const AgentOptions& options);

/// For the front ends, which show where hooks and servers come from. It lasts until a refresh.
inline const Policy& policy_of(const Agent& agent) {
  return Assembly::of(agent).policy();
}

}  // namespace tenter
