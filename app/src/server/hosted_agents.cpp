#include "server/hosted_agents.hpp"

#include <utility>

#include <spdlog/spdlog.h>

#include <tenter/runtime/context_manager.hpp>

#include "server/spawn.hpp"
#include "settings/folders.hpp"

namespace tenter::app {
namespace {

/// What one run has to itself. Making one blocks.
struct Kit {
  Kit(std::shared_ptr<const Policy> operators, const std::filesystem::path& folder)
      : policy{std::move(operators)},
        workspace{Workspace{folder}.fenced()},
        skills{workspace, {.workspace_only = true}} {
    if (std::optional<Settings> own = load_restrictions(workspace)) restrict_by(*own);
    rules.emplace(workspace, ProjectRuleOptions{.workspace_only = true,
                                                .guard = guard ? &*guard : &policy->guard()});
    for (const auto* warnings : {&rules->warnings(), &skills.warnings()}) {
      for (const std::string& warning : *warnings) spdlog::warn("{}", warning);
    }
  }

  void restrict_by(Settings& own) {
    log_warnings(own);
    PermissionRules all = policy->settings().rules;
    all.scoped.insert(all.scoped.end(), own.rules.scoped.begin(), own.rules.scoped.end());
    PermissionMode mode = policy->settings().permission_mode;
    if (mode == PermissionMode::bypass && !own.bypass_forbidden_by.empty())
      mode = PermissionMode::standard;
    guard.emplace(mode, Approver{}, all);
    if (own.protect.empty()) return;
    own.state_folder = policy->settings().state_folder;
    protection = protection_of(own);
  }

  std::shared_ptr<const Policy> policy;
  Workspace workspace;
  std::optional<ProjectRules> rules;
  SkillSet skills;
  ContextManager context;
  std::optional<PermissionGuard> guard;
  /// A second hook beside the operator's, so that it cannot make exceptions to that one.
  std::optional<Hook> protection;
  std::optional<HookManager> hooks;
  std::shared_ptr<const TenantServers::Servers> servers;
};

void warn_of_tenants_scripts(const Settings& settings) {
  for (const auto& [script, digest] : settings.scripts) {
    spdlog::warn(
        "the settings name {} relative to each workspace, where a tenant can write it; give its "
        "absolute path",
        script);
  }
}

}  // namespace

HostedAgents::HostedAgents(AgentChoice choice, const Workspace& root, const HostLimits& limits,
                           HookObserver observer)
    : choice_{std::move(choice)},
      files_{choice_.settings,
             root,
             {.transcripts = transcripts_in(state_folder(choice_.settings.state_dir)),
              .extra_hooks = choice_.extra_hooks,
              .max_hook_processes = limits.max_processes}},
      policy_{files_.current()},
      model_{
          make_model(with_default_spec(choice_.model, policy_->settings()), policy_->settings())},
      snapshots_{snapshots_of(policy_->settings())},
      observer_{std::move(observer)} {
  warn_of_tenants_scripts(policy_->settings());
  if (policy_->settings().sandbox.mode == SandboxMode::off)
    spdlog::warn("sandbox.mode is \"off\", so commands can reach every tenant's files");
}

Task<Equipment> HostedAgents::equip(std::filesystem::path workspace) {
  has_equipped_ = true;
  Equipment equipment{model_.get()};
  RunOptions& options = equipment.options;
  const auto servers =
      policy_->servers().empty() ? nullptr : servers_.lease(*policy_, workspace.parent_path());
  const auto kit = co_await workspace_chore([&, policy = policy_] {
    auto made = std::make_shared<Kit>(policy, workspace);
    equipment.tools = policy->tools_in(made->workspace);
    options.system_prompt = system_prompt_of(choice_, policy->settings(), made->workspace);
    return made;
  });

  const Policy& policy = *kit->policy;
  if (kit->protection) kit->hooks.emplace(policy.hooks()).register_hook(*kit->protection);
  kit->context.context_tokens =
      choice_.context_tokens > 0 ? choice_.context_tokens : policy.settings().context_tokens;
  options.permission_guard = kit->guard ? &*kit->guard : &policy.guard();
  options.hook_manager = kit->hooks ? &*kit->hooks : &policy.hooks();
  options.context_manager = &kit->context;
  options.project_rules = &*kit->rules;
  options.skills = &kit->skills;
  options.snapshots = policy.settings().snapshots ? &snapshots_ : nullptr;
  kit->servers = servers;
  if (servers) options.mcp_servers = *servers;
  options.limits = choice_.limits;
  options.hook_observer = observer_;
  equipment.owner = kit;
  co_return equipment;
}

Task<> HostedAgents::refresh() {
  model_->trim();
  if (auto replaced = co_await chore([this] { return files_.refresh(); })) {
    replaced_.push_back(std::move(replaced));
    policy_ = files_.current();
    servers_.retire_all();
    spdlog::info("new settings are in force for the runs that start from now on");
    warn_of_tenants_scripts(policy_->settings());
  }
  co_await servers_.sweep();
  const auto unused =
      std::ranges::find_if(replaced_, [](const auto& policy) { return policy.use_count() == 1; });
  if (unused == replaced_.end()) co_return;
  co_await (*unused)->close();
  replaced_.erase(unused);
}

Task<> HostedAgents::close() {
  co_await servers_.close();
  for (const auto& policy : replaced_) co_await policy->close();
  co_await policy_->close();
}

bool HostedAgents::has_just_gone_quiet() {
  constexpr long our_own_references = 2;
  return policy_.use_count() == our_own_references && std::exchange(has_equipped_, false);
}

}  // namespace tenter::app
