#include "assembly/workspace_setup.hpp"

#include <tenter/runtime/ask_user.hpp>
#include <tenter/runtime/coding_prompt.hpp>
#include <tenter/runtime/subagents.hpp>

#include "core/standard_names.hpp"
#include "settings/folders.hpp"

namespace tenter {
namespace {

void add_under(std::vector<std::filesystem::path>& paths, const std::filesystem::path& folder,
               std::initializer_list<const char*> names) {
  if (folder.empty()) return;
  for (const char* name : names) paths.push_back(folder / name);
}

ProjectRuleOptions rule_options(SettingsScope scope, const PermissionGuard& guard) {
  ProjectRuleOptions options{.workspace_only = scope == SettingsScope::tenants, .guard = &guard};
  if (scope != SettingsScope::all) return options;
  add_under(options.user_files, xdg_folder("XDG_CONFIG_HOME", ".config"),
            {"AGENTS.md", "CLAUDE.md"});
  add_under(options.user_files, home_path(), {".agents/AGENTS.md"});
  add_under(options.user_files, claude_folder(), {"CLAUDE.md"});
  add_under(options.user_folders, claude_folder(), {"rules"});
  return options;
}

SkillOptions skill_options(SettingsScope scope) {
  SkillOptions options{.workspace_only = scope == SettingsScope::tenants};
  if (scope != SettingsScope::all) return options;
  add_under(options.user_folders, home_path(), {".agents/skills"});
  add_under(options.user_folders, claude_folder(), {"skills"});
  return options;
}

std::string system_prompt_of(const AgentOptions& options, const Settings& settings,
                             const std::string& usual) {
  std::string prompt = options.system_prompt;
  if (prompt.empty()) prompt = settings.system_prompt.value_or(usual);
  for (const auto* additions : {&settings.appended_prompts, &options.appended_prompts}) {
    for (const std::string& addition : *additions)
      prompt += (prompt.empty() ? "" : "\n\n") + addition;
  }
  return prompt;
}

}  // namespace

WorkspaceSetup::WorkspaceSetup(std::shared_ptr<const Policy> its_policy, const Workspace& workspace,
                               SettingsScope scope, const AgentOptions& options)
    : policy{std::move(its_policy)},
      tools{policy->tools_in(workspace)},
      skills{workspace, skill_options(scope)},
      system_prompt{system_prompt_of(options, policy->settings(), coding_prompt(workspace))},
      written_prompt{system_prompt_of(options, policy->settings(), {})},
      context{options.context_tokens > 0 ? options.context_tokens
                                         : policy->settings().context_tokens} {
  if (scope == SettingsScope::tenants) {
    if (std::optional<Settings> own = load_restrictions(workspace)) restrict_by(std::move(*own));
  }
  if (!options.dry_run) rules.emplace(workspace, rule_options(scope, guard()));
  add_runtime_tools(workspace, scope, options);
}

/// A program's own tool of the same name stays.
void WorkspaceSetup::add_runtime_tools(const Workspace& workspace, SettingsScope scope,
                                       const AgentOptions& options) {
  SubagentOptions places{.workspace_only = scope == SettingsScope::tenants};
  if (scope == SettingsScope::all) add_under(places.user_folders, claude_folder(), {"agents"});
  std::vector<Subagent> subagents;
  if (!options.dry_run) subagents = read_subagents(workspace, places, subagent_warnings);
  if (!tools.find(spawn_tool)) tools.add(spawn_agent_tool(std::move(subagents)));
  if ((options.asks_user || options.dry_run) && !tools.find(question_tool))
    tools.add(ask_user_tool());
}

void WorkspaceSetup::restrict_by(Settings own) {
  log_warnings(own);
  const Settings& operators = policy->settings();
  PermissionRules all = operators.rules;
  all.scoped.insert(all.scoped.end(), own.rules.scoped.begin(), own.rules.scoped.end());
  for (const std::string& host : own.sandbox.denied_hosts)
    all.deny.push_back("WebFetch(domain:" + host + ")");
  PermissionMode mode = operators.permission_mode;
  if (mode == PermissionMode::bypass && !own.bypass_forbidden_by.empty())
    mode = PermissionMode::standard;
  own_guard.emplace(mode, policy->guard().approver(), all);
  if (!own.protect.empty()) protection = protection_of(own);
}

std::vector<std::string> WorkspaceSetup::warnings() const {
  if (!rules) return {};
  std::vector<std::string> all = rules->warnings();
  all.insert(all.end(), skills.warnings().begin(), skills.warnings().end());
  all.insert(all.end(), subagent_warnings.begin(), subagent_warnings.end());
  return all;
}

}  // namespace tenter
