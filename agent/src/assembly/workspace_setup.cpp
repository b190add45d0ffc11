#include "assembly/workspace_setup.hpp"

#include <boost/pfr/core.hpp>
#include <fmt/format.h>

#include <tenter/runtime/ask_user.hpp>
#include <tenter/runtime/coding_prompt.hpp>
#include <tenter/runtime/subagents.hpp>

#include "core/standard_names.hpp"
#include "core/tool_definition.hpp"
#include "rpc/json_rpc.hpp"
#include "settings/folders.hpp"
#include "text/digest.hpp"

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

template <class T, class... Others>
concept OneOf = (std::same_as<T, Others> || ...);

/// Sums up settings. It includes Tenter's version, since that decides what they mean.
class Checksum {
 public:
  Checksum() { add(json::serialize(detail::own_identity())); }

  /// A struct counts with all its fields, whichever it may come to have.
  template <class T>
  void add(const T& value) {
    if constexpr (std::convertible_to<const T&, std::string>) {
      const std::string& text = value;
      text_ += fmt::format("{}:{}", text.size(), text);
    } else if constexpr (std::integral<T> || std::is_enum_v<T>) {
      text_ += fmt::format("{};", static_cast<std::int64_t>(value));
    } else if constexpr (requires { value.has_value(); }) {
      add(value.has_value());
      if (value) add(*value);
    } else if constexpr (requires { value.second; }) {
      add_all(value.first, value.second);
    } else if constexpr (std::ranges::sized_range<T>) {
      add(value.size());
      for (const auto& item : value) add(item);
    } else {
      boost::pfr::for_each_field(value, [this](const auto& field) { this->add(field); });
    }
  }
  void add_all(const auto&... parts) { (add(parts), ...); }

  /// Small enough for any JSON parser.
  [[nodiscard]] std::int64_t value() const {
    return std::stoll(sha256({text_}).substr(0, 12), nullptr, 16);
  }

 private:
  std::string text_;
};

/// Adds what the rules and both guards may depend on. That is every setting but those named here,
/// so a new one counts as a change until somebody finds that it is none.
void add_common(Checksum& sum, const Settings& all) {
  const auto left_out = std::to_array<const void*>(
      {// The stamp has these in other places.
       &all.rules, &all.permission_mode, &all.bypass_forbidden_by, &all.protect, &all.risk_guard,
       &all.risk_guard_is_shadow, &all.risk_options, &all.sandbox,
       // For the model, and for other hooks.
       &all.model, &all.models, &all.context_tokens, &all.system_prompt, &all.appended_prompts,
       &all.audit_log, &all.shadow_protect, &all.default_formatters, &all.hook_environment,
       &all.own_hook_environment, &all.disabled_servers,
       // Where the settings came from.
       &all.files, &all.state_folder, &all.scripts, &all.origins, &all.warnings});
  boost::pfr::for_each_field(all, [&]<class T>(const T& field) {
    if constexpr (!OneOf<T, decltype(Settings::providers), decltype(Settings::prices),
                         decltype(Settings::webhooks), decltype(Settings::formatters),
                         decltype(Settings::hooks), decltype(Settings::servers),
                         decltype(Settings::grants)>) {
      if (std::ranges::count(left_out, static_cast<const void*>(&field)) == 0) sum.add(field);
    }
  });
  SandboxOptions sandbox = all.sandbox;
  sandbox.hidden.clear();  // No setting, but the places of a server's own files.
  sum.add(sandbox);
}

/// Without the mode. `tenants` may be null.
PolicyStamp stamp_of(const Settings& operators, const Settings* tenants, const ToolSet& tools) {
  static const Settings none;
  const std::array both{&operators, tenants ? tenants : &none};
  Checksum common;
  for (const Settings* settings : both) add_common(common, *settings);

  Checksum rules = common;
  Checksum protect = common;
  Checksum risk_guard = common;
  for (const Settings* settings : both) {
    // A file that has no rules may come and go.
    for (const ScopedRules& own : settings->rules.scoped) {
      if (!own.allow.empty() || !own.ask.empty() || !own.deny.empty()) rules.add(own);
    }
    protect.add(settings->protect);
  }
  if (const auto& subagents = detail::ToolDefinition::of(*tools.find(spawn_tool)).subagents) {
    for (const Subagent& subagent : *subagents) rules.add_all(subagent.name, subagent.restrictions);
  }
  risk_guard.add_all(operators.risk_guard, operators.risk_guard_is_shadow, operators.risk_options);
  return {.rules = rules.value(), .protect = protect.value(), .risk_guard = risk_guard.value()};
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
  } else if (const auto mode = options.permission_mode; mode && *mode != guard().mode()) {
    // It has been switched, and the settings may have come to forbid it since.
    if (*mode != PermissionMode::bypass || policy->settings().bypass_forbidden_by.empty())
      own_guard = guard_in(*mode);
  }
  if (!options.dry_run) rules.emplace(workspace, rule_options(scope, guard()));
  add_runtime_tools(workspace, scope, options);
  stamp = stamp_of(policy->settings(), own_settings_.get(), tools);
  stamp.mode = to_string(guard().mode());
  stamp.is_mode_chosen = options.permission_mode.has_value();
}

/// A program's own tool of the same name stays.
void WorkspaceSetup::add_runtime_tools(const Workspace& workspace, SettingsScope scope,
                                       const AgentOptions& options) {
  SubagentOptions places{.workspace_only = scope == SettingsScope::tenants};
  if (scope == SettingsScope::all) add_under(places.user_folders, claude_folder(), {"agents"});
  std::vector<Subagent> subagents = read_subagents(workspace, places, subagent_warnings);
  if (!tools.find(spawn_tool)) tools.add(spawn_agent_tool(std::move(subagents)));
  if ((options.asks_user || options.dry_run) && !tools.find(question_tool))
    tools.add(ask_user_tool());
}

void WorkspaceSetup::restrict_by(Settings own) {
  log_warnings(own);
  if (!own.protect.empty()) protection = protection_of(own);
  own_settings_ = std::make_unique<const Settings>(std::move(own));
  own_guard = guard_in(policy->settings().permission_mode);
}

PermissionGuard WorkspaceSetup::guard_in(PermissionMode mode) const {
  PermissionRules all = policy->settings().rules;
  bool forbids_bypass = !policy->settings().bypass_forbidden_by.empty();
  if (const Settings* own = own_settings_.get()) {
    all.scoped.insert(all.scoped.end(), own->rules.scoped.begin(), own->rules.scoped.end());
    for (const std::string& host : own->sandbox.denied_hosts)
      all.deny.push_back("WebFetch(domain:" + host + ")");
    forbids_bypass |= !own->bypass_forbidden_by.empty();
  }
  if (mode == PermissionMode::bypass && forbids_bypass) mode = PermissionMode::standard;
  return PermissionGuard{mode, policy->guard().approver(), all};
}

std::vector<std::string> WorkspaceSetup::warnings() const {
  if (!rules) return {};
  std::vector<std::string> all = rules->warnings();
  all.insert(all.end(), skills.warnings().begin(), skills.warnings().end());
  all.insert(all.end(), subagent_warnings.begin(), subagent_warnings.end());
  return all;
}

}  // namespace tenter
