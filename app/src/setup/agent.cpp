#include "setup/agent.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include <tenter/io/text.hpp>
#include <tenter/runtime/coding_prompt.hpp>

#include "commands/exit_code.hpp"
#include "settings/folders.hpp"
#include "terminal/approval_prompt.hpp"

namespace tenter::app {
namespace {

using Paths = std::vector<std::filesystem::path>;

void add_under(Paths& paths, const std::filesystem::path& folder,
               std::initializer_list<const char*> names) {
  if (folder.empty()) return;
  for (const char* name : names) paths.push_back(folder / name);
}

ProjectRuleOptions rule_options(const PermissionGuard& guard) {
  ProjectRuleOptions options{.guard = &guard};
  add_under(options.user_files, xdg_folder("XDG_CONFIG_HOME", ".config"),
            {"AGENTS.md", "CLAUDE.md"});
  add_under(options.user_files, home_folder(), {".agents/AGENTS.md"});
  add_under(options.user_files, claude_folder(), {"CLAUDE.md"});
  add_under(options.user_folders, claude_folder(), {"rules"});
  return options;
}

SkillOptions users_skills() {
  SkillOptions options;
  add_under(options.user_folders, home_folder(), {".agents/skills"});
  add_under(options.user_folders, claude_folder(), {"skills"});
  return options;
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

Snapshots snapshots_of(const Settings& settings) {
  SnapshotOptions options;
  if (!settings.audit_log.empty()) options.exclude.push_back(settings.audit_log);
  return Snapshots{settings.state_folder, options};
}

std::string system_prompt_of(const AgentChoice& choice, const Settings& settings,
                             const Workspace& workspace) {
  std::string prompt = choice.system_prompt;
  if (prompt.empty()) prompt = settings.system_prompt.value_or(coding_prompt(workspace));
  for (const auto* additions : {&settings.appended_prompts, &choice.appended_prompts}) {
    for (const std::string& addition : *additions)
      prompt += (prompt.empty() ? "" : "\n\n") + addition;
  }
  return prompt;
}

Agent::Agent(AgentChoice choice, const Workspace& workspace)
    : choice_{std::move(choice)},
      workspace_{workspace},
      policy_{choice_.settings,
              workspace,
              {.transcripts = transcripts_in(state_folder(choice_.settings.state_dir)),
               .extra_hooks = choice_.extra_hooks,
               .approver = choice_.approver ? choice_.approver
                                            : terminal_approver(choice_.is_interactive)}},
      snapshots_{snapshots_of(policy().settings())} {
  choice_.model = with_default_spec(choice_.model, policy().settings());
  model_ = make_model(choice_.model, policy().settings());
  read_instructions();
  if (!choice_.skill.empty() && !skills_.find(choice_.skill)) reject_skill(choice_.skill, skills_);
}

void Agent::read_instructions() {
  context_.context_tokens =
      choice_.context_tokens > 0 ? choice_.context_tokens : policy().settings().context_tokens;
  rules_.emplace(workspace_, rule_options(policy().guard()));
  skills_ = SkillSet{workspace_, users_skills()};
  for (const auto* warnings : {&rules_->warnings(), &skills_.warnings()}) {
    for (const std::string& warning : *warnings) {
      if (shown_warnings_.insert(warning).second) spdlog::warn("{}", printable_line(warning));
    }
  }
}

std::shared_ptr<const Policy> Agent::refresh() {
  auto replaced = policy_.refresh();
  if (!policy_.lapse().empty()) throw TrustLapsed{policy_.lapse()};
  if (replaced) snapshots_ = snapshots_of(policy().settings());
  read_instructions();
  return replaced;
}

void Agent::switch_model(const std::string& spec, const std::string& base_url) {
  earlier_models_[provider_in(choice_.model.spec)] = choice_.model;
  const auto earlier = earlier_models_.find(provider_in(spec));
  ModelChoice next =
      moved_to(earlier == earlier_models_.end() ? choice_.model : earlier->second, spec, base_url);
  model_ = make_model(next, policy().settings());
  choice_.model = std::move(next);
}

RunOptions Agent::run_options(const EventEmitter& events) const {
  const Settings& settings = policy().settings();
  RunOptions options = policy().run_options();
  options.emitter = &events;
  options.context_manager = &context_;
  options.project_rules = rules_ ? &*rules_ : nullptr;
  options.skill = skills_.find(choice_.skill);
  options.skills = &skills_;
  options.snapshots = settings.snapshots ? &snapshots_ : nullptr;
  options.system_prompt = system_prompt_of(choice_, settings, workspace_);
  options.limits = choice_.limits;
  return options;
}

}  // namespace tenter::app
