#include "assembly/assembly.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <tenter/io/cancellation.hpp>
#include <tenter/io/text.hpp>

#include "assembly/model_setup.hpp"
#include "assembly/small_pools.hpp"
#include "async/background.hpp"
#include "input/usage_error.hpp"
#include "log/log.hpp"
#include "sandbox/temp_folders.hpp"
#include "session/paused_resources.hpp"
#include "settings/folders.hpp"
#include "signing/keys.hpp"
#include "store/memory_store.hpp"
#include "text/exception_text.hpp"

namespace tenter {
namespace {

constexpr std::size_t max_paused_sessions = 10'000;
/// Somebody waits for a command to exit, and no shadow hook is worth more of their time.
constexpr std::chrono::seconds shadow_patience{1};

SettingsSources sources_of(const AgentOptions& options, SettingsScope scope,
                           const TenantOptions& tenants, const Workspace& workspace) {
  SettingsSources sources{.scope = scope,
                          .state_dir = options.state_folder,
                          .files = options.settings_files,
                          .claude_files = options.claude_settings_files,
                          .trust_workspace = options.trust_workspace,
                          .permission_mode = options.permission_mode,
                          .rules = options.rules,
                          .protect = options.protect,
                          .sandbox = options.sandbox,
                          .launcher = tenants.launcher};
  for (const auto& path : tenants.hidden) sources.hidden.push_back(absolute(path));
  if (scope == SettingsScope::tenants) sources.hidden.push_back(workspace.root());
  return sources;
}

PolicyOptions policy_options_of(const AgentOptions& options, SettingsScope scope,
                                const TenantOptions& tenants) {
  PolicyOptions chosen{
      .tools = options.tools, .approver = options.approver, .dry_run = options.dry_run};
  chosen.transcripts = transcripts_of(options);
  if (scope == SettingsScope::tenants) chosen.max_hook_processes = tenants.max_hook_processes;
  return chosen;
}

std::filesystem::path signing_key_in(const std::filesystem::path& state) {
  return state.empty() ? state : KeyFolder{signing_keys_in(state)}.private_file();
}

void warn_of_shared_risks(const Settings& settings) {
  for (const auto& [script, digest] : settings.scripts) {
    log_warning(
        "the settings name {} relative to each workspace, where a tenant can write it; give its "
        "absolute path",
        script);
  }
  if (settings.sandbox.mode == SandboxMode::off)
    log_warning("sandbox.mode is \"off\", so commands can reach every tenant's files");
}

EventEmitter::Listener explain_first_denial(const Assembly& assembly, SettingsScope scope) {
  // Only a program makes an agent that takes no mode from the settings.
  const char* remedy = scope == SettingsScope::restrictions
                           ? "set AgentOptions::permission_mode"
                           : "pass --permission-mode, or add an allow rule to the settings";
  return [&assembly, remedy, is_explained = false](const Event& event) mutable {
    const CallResult* call = event.call_result;
    if (!call || call->outcome != Outcome::denied || call->decider != Decider::mode) return;
    if (assembly.policy().guard().mode() > PermissionMode::accept_edits) return;
    if (std::exchange(is_explained, true)) return;
    log_warning("there is nobody to ask, so such calls are denied; to allow them, {}", remedy);
  };
}

/// New settings are no reason to cut short what a hook is doing.
Task<> close_when_idle(std::shared_ptr<const Policy> policy) {
  const auto caller = co_await asio::this_coro::cancellation_state;
  try {
    co_await interruptible(policy->close(Duration::max()));
  } catch (...) {
    if (!is_cancelled(caller)) log_error("{}", printable_line(current_exception_text()));
  }
}

[[noreturn]] void reject_skill(std::string_view name, const SkillSet& skills) {
  std::vector<std::string_view> names;
  for (const Skill& skill : skills.all()) names.emplace_back(skill.name);
  throw UsageError{fmt::format("there is no skill \"{}\". {}", name,
                               names.empty()
                                   ? "Put one in .agents/skills/NAME/SKILL.md."
                                   : fmt::format("The skills are: {}.", fmt::join(names, ", ")))};
}

}  // namespace

std::filesystem::path transcripts_of(const AgentOptions& options) {
  return transcripts_in(options.dry_run ? process_temp_folders().of(nullptr)
                                        : state_folder(options.state_folder));
}

Assembly::Assembly(AgentOptions options, SettingsScope scope, TenantOptions tenants)
    : paused{std::make_shared<PausedResources>(max_paused_sessions)},
      options_{std::move(options)},
      scope_{scope},
      workspace_{options_.workspace},
      files_{sources_of(options_, scope, tenants, workspace_), workspace_,
             policy_options_of(options_, scope, tenants)},
      background_{std::make_shared<Background>()},
      tenant_servers_{std::move(tenants.launcher)} {
  adopt(files_.current());
  if (const auto* own = std::get_if<std::shared_ptr<Model>>(&options_.model)) {
    if (!*own) throw UsageError{"the model is a null pointer; give one, or its name"};
    model_ = *own;
  } else if (!options_.dry_run) {
    model_name_ = name_or_default(std::get<std::string>(options_.model), policy_->settings());
    given_provider_ = provider_in(model_name_);
    if (scope_ == SettingsScope::tenants) {
      adopt(models_for_tenants(policy_->settings()));
    } else {
      model_ = make_model(model_name_, options_.model_options, policy_->settings());
    }
  }
  adopt(set_up(policy_, options_));
  if (setup_ && !options_.skill.empty() && !setup_->skills.find(options_.skill))
    reject_skill(options_.skill, setup_->skills);
  if (!options_.approver) events.subscribe(explain_first_denial(*this, scope_));
  // Last, so that a mistake leaves no file behind.
  if (options_.journal) return;
  options_.journal = options_.dry_run
                         ? dry_run_journal(signing_key_in(policy_->settings().state_folder))
                         : Journal::sqlite(journal_in(state_folder(options_.state_folder)));
}

std::shared_ptr<const WorkspaceSetup> Assembly::set_up(std::shared_ptr<const Policy> policy,
                                                       const AgentOptions& options) const {
  if (scope_ == SettingsScope::tenants) return nullptr;
  return std::make_shared<const WorkspaceSetup>(std::move(policy), workspace_, scope_, options);
}

void Assembly::adopt(std::shared_ptr<Policy> policy) {
  const Settings& settings = policy->settings();
  for (const Hook& hook : options_.hooks) policy->add_hook(hook);
  // A host goes on with the snapshots that it was given.
  if (!options_.dry_run && (!snapshots_ || scope_ != SettingsScope::tenants)) {
    SnapshotOptions options;
    if (!settings.audit_log.empty()) options.exclude.push_back(settings.audit_log);
    if (settings.snapshot_bytes > 0) options.max_bytes = settings.snapshot_bytes;
    snapshots_.emplace(settings.state_folder, options);
    options.max_bytes = 0;
    without_history_.emplace(settings.state_folder, options);
  }
  if (scope_ == SettingsScope::tenants) warn_of_shared_risks(settings);
  if (policy_) replaced_.push_back(std::move(policy_));
  policy_ = std::move(policy);
  tenant_servers_.retire_all();
}

void Assembly::adopt(std::shared_ptr<const WorkspaceSetup> setup) {
  setup_ = std::move(setup);
  if (!setup_) return;
  for (const std::string& warning : setup_->warnings()) {
    if (shown_warnings_.insert(warning).second) log_warning("{}", printable_line(warning));
  }
}

std::vector<OfferedModel> Assembly::models_for_tenants(const Settings& settings) const {
  if (given_provider_.empty()) return {};
  return make_models(name_or_default(std::get<std::string>(options_.model), settings),
                     options_.model_options, given_provider_, settings);
}

void Assembly::adopt(std::vector<OfferedModel> models) {
  if (models.empty()) return;
  model_name_ = models.front().name;
  model_ = models.front().model;
  other_models_ =
      std::make_shared<const std::vector<OfferedModel>>(models.begin() + 1, models.end());
}

void Assembly::add_hook(const Hook& hook) {
  policy_->add_hook(hook);
  options_.hooks.push_back(hook);
}

void Assembly::switch_model(const std::string& name, const std::string& base_url) {
  earlier_model_options_[provider_in(model_name_)] = options_.model_options;
  const auto earlier = earlier_model_options_.find(provider_in(name));
  const bool is_known = earlier != earlier_model_options_.end();
  ModelOptions options = is_known ? earlier->second : options_.model_options;
  if (!is_known || (!base_url.empty() && base_url != options.base_url))
    options = moved_to(std::move(options), base_url);
  model_ = make_model(name, options, policy_->settings());
  options_.model = model_name_ = name;
  given_provider_ = provider_in(name);
  options_.model_options = std::move(options);
}

void Assembly::switch_mode(PermissionMode mode) {
  if (scope_ == SettingsScope::tenants)
    throw std::logic_error{"an agent for tenants takes its mode from the settings"};
  const std::string& objector = policy_->settings().bypass_forbidden_by;
  if (mode == PermissionMode::bypass && !objector.empty())
    throw UsageError{objector +
                     " forbids bypassPermissions; use another mode, such as acceptEdits"};
  options_.permission_mode = mode;
  adopt(set_up(policy_, options_));
}

Task<> Assembly::refresh() {
  const Semaphore::Permit permit = co_await refreshing_.acquire();
  if (model_) model_->trim();
  for (const OfferedModel& other : *other_models_) other.model->trim();
  // The loop may change both meanwhile. An agent for tenants has no setup, and so needs no copy.
  const AgentOptions options = scope_ == SettingsScope::tenants ? AgentOptions{} : options_;
  const auto present = setup_;
  auto setup = co_await in_small_pool([&] {
    files_.refresh();
    if (!files_.lapse().empty()) throw TrustLapsed{files_.lapse()};
    // A dry run is refreshed for each call, and has no use for the latest rules.
    return options.dry_run && files_.current() == policy_ ? present
                                                          : set_up(files_.current(), options);
  });
  if (files_.current() != policy_) {
    if (scope_ == SettingsScope::tenants) co_await renew_models();
    adopt(files_.current());
    if (scope_ == SettingsScope::tenants)
      log_info("new settings are in force for the runs that start from now on");
  }
  if (options.permission_mode != options_.permission_mode) setup = set_up(policy_, options_);
  adopt(std::move(setup));
  co_await close_unused();
}

Task<> Assembly::renew_models() {
  try {
    adopt(co_await in_small_pool(
        [this] { return models_for_tenants(files_.current()->settings()); }));
  } catch (const std::invalid_argument& mistake) {
    log_warning("the last good models stay in use: {}", printable_line(mistake.what()));
  }
}

Task<> Assembly::close_unused() {
  co_await tenant_servers_.sweep();
  const auto executor = co_await asio::this_coro::executor;
  std::erase_if(closing_, [](const auto& policy) { return policy.expired(); });
  for (auto& policy : std::exchange(replaced_, {})) {
    if (policy.use_count() > 1) {
      replaced_.push_back(std::move(policy));
    } else {
      closing_.emplace_back(policy);
      background_->spawn(executor, close_when_idle(std::move(policy)));
    }
  }
}

Task<> Assembly::close() {
  co_await tenant_servers_.close();
  auto replaced = std::exchange(replaced_, {});
  for (const auto& closing : std::exchange(closing_, {})) {
    if (auto policy = closing.lock()) replaced.push_back(std::move(policy));
  }
  co_await background_->finish(LoopClock::now());
  replaced.push_back(policy_);
  if (scope_ != SettingsScope::tenants) {
    const Deadline deadline = deadline_after(shadow_patience);
    for (const auto& policy : replaced)
      co_await policy->hooks().cut_off_shadows(deadline - LoopClock::now());
  }
  for (const auto& policy : replaced) co_await policy->close();
}

Equipment Assembly::equipment() {
  if (!setup_) throw std::logic_error{"an agent for tenants has no workspace; use equipment_for"};
  Equipment equipment = equipment_of(setup_, nullptr);
  equipment.options.emitter = &events;
  equipment.options.keeps_background_commands = options_.keeps_background_commands;
  equipment.options.reports_progress = options_.reports_progress;
  if (!options_.dry_run) equipment.options.mcp_servers = policy_->servers();
  return equipment;
}

Task<Equipment> Assembly::equipment_for(std::filesystem::path workspace) {
  if (scope_ != SettingsScope::tenants)
    throw std::logic_error{"only Agent::for_tenants keeps tenants apart; use that, or equipment"};
  auto servers = tenant_servers_.lease(*policy_, workspace.parent_path());
  const auto setup = co_await setup_for(std::move(workspace));
  co_return equipment_of(setup, std::move(servers));
}

Task<std::shared_ptr<const WorkspaceSetup>> Assembly::setup_for(std::filesystem::path workspace) {
  auto setup = co_await in_workspace_pool([&, policy = policy_] {
    return std::make_shared<const WorkspaceSetup>(policy, Workspace{workspace}.fenced(), scope_,
                                                  options_);
  });
  for (const std::string& warning : setup->warnings()) log_warning("{}", printable_line(warning));
  co_return setup;
}

Equipment Assembly::equipment_of(const std::shared_ptr<const WorkspaceSetup>& setup,
                                 std::shared_ptr<const TenantServers::Servers> servers) const {
  struct Parts {
    std::shared_ptr<const WorkspaceSetup> setup;
    std::shared_ptr<Model> model;
    std::optional<Snapshots> snapshots;
    HookManager hooks;
    std::shared_ptr<const TenantServers::Servers> servers;
  };
  const Policy& policy = *setup->policy;
  const auto parts = std::make_shared<Parts>(
      Parts{setup, model_, policy.settings().snapshot_bytes > 0 ? snapshots_ : without_history_,
            policy.hooks(), std::move(servers)});
  if (setup->protection) parts->hooks.register_hook(*setup->protection);

  RunOptions options{.permission_guard = &setup->guard(),
                     .context_manager = &setup->context,
                     .project_rules = setup->rules ? &*setup->rules : nullptr,
                     .skill = setup->skills.find(options_.skill),
                     .skills = &setup->skills,
                     .hook_manager = &parts->hooks,
                     .system_prompt = setup->system_prompt,
                     .limits = options_.limits,
                     .price = price_of(model_name_, policy_->settings()),
                     .policy_stamp = &setup->stamp,
                     .tracer = options_.tracer.get()};
  if (parts->snapshots) options.snapshots = &*parts->snapshots;
  if (parts->servers) options.mcp_servers = *parts->servers;
  return {model_.get(), setup->tools,  std::move(options),    parts,
          model_name_,  other_models_, setup->written_prompt, policy.has_open_network()};
}

}  // namespace tenter
