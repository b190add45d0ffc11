#include "settings/claude_entries.hpp"

#include <boost/json/serialize.hpp>
#include <re2/re2.h>

#include "input/json_file.hpp"
#include "settings/guard_entries.hpp"

namespace tenter {
namespace {

using Strings = std::vector<std::string>;

/// Nothing if it is no variable that a program could get.
std::optional<std::string> value_of(const std::string& name, const json::value& given) {
  if (given.is_structured()) return std::nullopt;
  std::string value = given.is_string() ? std::string{given.get_string()} : json::serialize(given);
  const bool is_valid = !name.empty() && name.find('=') == std::string::npos &&
                        (name + value).find('\0') == std::string::npos;
  return is_valid ? std::optional{std::move(value)} : std::nullopt;
}

void merge_environment(const Field& table, const SettingsFile& file, const Admits& admits,
                       Settings& settings) {
  // With these, what the agent writes in the workspace would run inside the user's own hooks.
  static const RE2 loads_code{
      R"((BASH_)?ENV|\w*PATH|LD_\w+|NODE_OPTIONS|PYTHON(HOME|STARTUP|USERBASE)|(PERL5?|RUBY)(LIB|OPT))"};
  std::map<std::string, std::string> variables;
  for (const auto& member : table.object()) {
    if (member.value().is_null()) continue;
    if (auto value = value_of(member.key(), member.value())) {
      variables[member.key()] = std::move(*value);
    } else {
      settings.warnings.push_back(
          table.at(member.key()).place() +
          ": this is left out; give a variable's name, with no =, and a text");
    }
  }
  if (variables.empty() || !admits(table)) return;
  for (const auto& [name, value] : variables) {
    settings.hook_environment[name] = value;
    if (file.folder.empty() || !RE2::FullMatch(name, loads_code))
      settings.own_hook_environment[name] = value;
  }
}

bool says_nothing(const json::key_value_pair& member) {
  static const RE2 comment{R"((?is)([$_#/]|comment|description|note).*)"};
  const json::value& value = member.value();
  return value.is_null() || value == json::array{} || value == json::object{} ||
         RE2::FullMatch(std::string{member.key()}, comment);
}

std::optional<Field> sandbox_part(const Field& root, std::string_view name) {
  const auto sandbox = root.find("sandbox");
  const auto part = sandbox && sandbox->value().is_object() ? sandbox->find(name) : std::nullopt;
  return part && part->value().is_object() ? part : std::nullopt;
}

/// In these lists `/x` is absolute, which a rule writes as `//x`.
std::string rule_for_sandbox_path(std::string_view tool, std::string path) {
  if (path.starts_with('/')) {
    if (!path.starts_with("//")) path.insert(0, "/");
  } else if (!path.starts_with('~')) {
    path = (std::filesystem::path{"/"} / path).lexically_normal();
    if (path == "/") path = "/**";
  }
  return fmt::format("{}({})", tool, path);
}

void merge_denied_paths(const Field& root, const std::filesystem::path& folder,
                        Settings& settings) {
  const auto filesystem = sandbox_part(root, "filesystem");
  if (!filesystem) return;
  // The sandbox keeps commands out of these anyway, and a rule would take in the workspace too.
  static const RE2 holds_projects{R"((~|/*|/+home|/+Users)(/|/\*\*)?)"};
  ScopedRules denied{.folder = folder};
  for (const auto& [key, tool] : {std::pair{"denyRead", "Read"}, {"denyWrite", "Edit"}}) {
    const auto list = filesystem->find(key);
    if (!list) continue;
    for (const Field& item : list->items()) {
      if (RE2::FullMatch(item.text(), holds_projects)) continue;
      const PermissionRules rule{.deny = {rule_for_sandbox_path(tool, item.text())}};
      item.checked([&] { return PermissionGuard{PermissionMode::standard, {}, rule}; });
      denied.deny.push_back(rule.deny.front());
    }
  }
  settings.rules.scoped.push_back(std::move(denied));
}

/// Gives whether the mode is one that only restricts.
bool merge_strict_mode(const Field& field, Settings& settings) {
  if (!field.value().is_string()) return false;
  const auto mode = parse_permission_mode(field.text());
  if (!mode || !is_within(*mode, PermissionMode::standard)) return false;
  settings.permission_mode = *mode;
  return true;
}

void merge_known_keys(const Field& root, const SettingsFile& file, const Admits& admits,
                      Settings& settings) {
  root.reject_misspelt({"disabledMcpjsonServers"});
  if (const auto table = root.find("env")) merge_environment(*table, file, admits, settings);
  if (const auto network = sandbox_part(root, "network")) {
    const Admits admits_hosts = [&](const Field& field) { return admits(field) && file.trusted; };
    merge_hosts(network->find("allowedDomains"), network->find("deniedDomains"), admits_hosts,
                settings.sandbox);
  }
  if (const auto names = root.find("disabledMcpjsonServers"))
    std::ranges::move(names->texts(), std::back_inserter(settings.disabled_servers));
}

/// Those that Tenter does not apply, less comments and those about Claude Code's own display.
Strings foreign_keys_in(const Field& root) {
  static const RE2 applied{"permissions|hooks|disableAllHooks|env|disabledMcpjsonServers"};
  static const RE2 applied_permissions{"allow|ask|deny|defaultMode|disableBypassPermissionsMode"};
  static const RE2 display{
      "theme|tui|verbose|viewMode|editorMode|(subagentS|s)tatusLine|fileSuggestion|autoUpdates.*|"
      "(spinner|terminal|voice|show|feedbackSurvey|preferredNotif).*|skip.*PermissionPrompt"};
  Strings keys;
  const auto add_others = [&](const Field& table, const auto& is_known) {
    for (const auto& member : table.object()) {
      if (!is_known(std::string{member.key()}) && !says_nothing(member))
        keys.push_back(table.at(member.key()).key());
    }
  };
  const auto network = sandbox_part(root, "network");
  const auto filesystem = sandbox_part(root, "filesystem");
  add_others(root, [&](const std::string& key) {
    return RE2::FullMatch(key, applied) || RE2::FullMatch(key, display) ||
           ((network || filesystem) && key == "sandbox");
  });
  if (const auto permissions = root.find("permissions"))
    add_others(*permissions,
               [](const std::string& key) { return RE2::FullMatch(key, applied_permissions); });
  const auto add_all_but = [&](const Field& table, const char* known) {
    add_others(table, [&](const std::string& key) { return RE2::FullMatch(key, known); });
  };
  if (network || filesystem) add_all_but(root.at("sandbox"), "enabled|network|filesystem");
  if (network) add_all_but(*network, "allowedDomains|deniedDomains");
  if (filesystem) add_all_but(*filesystem, "denyRead|denyWrite");
  return keys;
}

/// `grants` are keys that would apply if the file were named in a flag.
void warn_of_unapplied(const Field& root, const Strings& grants, Settings& settings) {
  static const RE2 misplaced{
      R"((?i)^(permissions\.(read|write|edit|bash)|ask)|deny|disallow|blocked|ignorePatterns)"};
  Strings keys = foreign_keys_in(root);
  const bool has_misplaced_rules = std::ranges::any_of(
      keys, [](const std::string& key) { return RE2::PartialMatch(key, misplaced); });
  keys.insert(keys.end(), grants.begin(), grants.end());
  if (keys.empty()) return;
  std::string text =
      fmt::format("{}: Tenter does not apply {}.", root.place(), fmt::join(keys, ", "));
  if (has_misplaced_rules) text += R"j( Write rules as "permissions": {"deny": ["Read(PATH)"]}.)j";
  if (!grants.empty())
    text += fmt::format(" For {}, name the file in --claude-settings.", fmt::join(grants, ", "));
  settings.warnings.push_back(std::move(text));
}

/// Moves the last file's rules like `Read(/x)` into a scope of their own.
void start_slashes_at(const std::filesystem::path& folder, PermissionRules& rules) {
  static const RE2 from_slash{R"(^[^(]*\(\s*/[^/])"};
  ScopedRules moved{.folder = folder};
  for (const auto list : {&ScopedRules::ask, &ScopedRules::deny}) {
    std::erase_if(rules.scoped.back().*list, [&](const std::string& rule) {
      if (!RE2::PartialMatch(rule, from_slash)) return false;
      (moved.*list).push_back(rule);
      return true;
    });
  }
  rules.scoped.push_back(std::move(moved));
}

}  // namespace

void merge_claude_keys(const Field& root, const SettingsFile& file, const Admits& admits,
                       Settings& settings) {
  merge_known_keys(root, file, admits, settings);
  merge_denied_paths(root, file.folder, settings);
  warn_of_unapplied(root, {}, settings);
}

void apply_users_claude_file(const SettingsFile& file, Settings& settings) {
  json::value document = parse_json(file.text, file.path.native());
  if (document.is_null()) return;
  const Field root{document, file.path.native()};
  root.reject_misspelt({"permissions"});
  const Admits everything = [](const Field& /*field*/) { return true; };
  merge_known_keys(root, file, everything, settings);
  const std::filesystem::path folder = weakly_canonical(file.path.parent_path());
  merge_denied_paths(root, folder, settings);

  Strings grants;
  if (const auto hooks = root.find("hooks"); hooks && hooks->value() != json::object{})
    grants.emplace_back("hooks");
  if (const auto permissions = root.find("permissions")) {
    if (const auto mode = permissions->find("defaultMode");
        mode && file.trusted && merge_strict_mode(*mode, settings))
      document.at("permissions").as_object().erase("defaultMode");
    for (const char* key : {"allow", "defaultMode"}) {
      if (const auto field = permissions->find(key); field && field->value() != json::array{})
        grants.push_back(field->key());
      document.at("permissions").as_object().erase(key);
    }
    merge_rules(*permissions, file, everything, settings);
    start_slashes_at(folder, settings.rules);
  }
  warn_of_unapplied(root, grants, settings);
}

}  // namespace tenter
