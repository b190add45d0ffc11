#include "settings/guard_entries.hpp"

#include <re2/re2.h>

#include <tenter/io/strings.hpp>

#include "core/standard_names.hpp"

namespace tenter {
namespace {

using boost::algorithm::iequals;
using Strings = std::vector<std::string>;

template <class Item>
void append(std::vector<Item>& list, const std::vector<Item>& more) {
  list.insert(list.end(), more.begin(), more.end());
}

/// What pasting and quoting leave in a rule or a path would have it quietly match nothing.
void require_plain(const Field& field) {
  static const RE2 quoted{R"(\s*!?(\w+\()?\s*("[^"]*"|'[^']*')\s*\)?\s*)"};
  const std::string text = field.text();
  if (text.find("\u00A0") != std::string::npos)
    field.reject("this has a no-break space; type a plain space, or a wildcard in its place");
  if (text.find('\0') != std::string::npos) field.reject("this has a NUL; remove it");
  // A program's name may well need its quotes, but a wildcard never stands in them.
  static const RE2 program{R"(\s*(?i:bash|run_command)\([^*]*)"};
  if (RE2::FullMatch(text, quoted) && !RE2::FullMatch(text, program))
    field.reject("leave out the inner quotes");
}

/// What is wrong with a rule in that list; usually nothing.
std::string problem_with(const std::string& rule, bool allows) {
  try {
    PermissionRules rules;
    (allows ? rules.allow : rules.deny).push_back(rule);
    std::ignore = PermissionGuard{PermissionMode::standard, {}, rules};
    return {};
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
}

/// For a rule whose path is no pattern: rules for that very path, and for what its writer meant if
/// that is a Windows path or has `..` in it.
Strings rules_for_exact_path(const std::string& rule) {
  static const RE2 path_rule{R"((?s)\s*((?i:read|edit|write|multiedit|grep|glob))\s*\((.+)\)\s*)"};
  static const RE2 syntax{R"([\\*?\[{])"};
  std::string tool;
  std::string path;
  if (!RE2::FullMatch(rule, path_rule, &tool, &path)) return {};
  std::string exact = path;
  RE2::GlobalReplace(&exact, syntax, R"(\\\0)");
  std::ranges::replace(path, '\\', '/');
  // The second slash of `//x` counts.
  const std::size_t start = path.starts_with("//") ? 1 : 0;
  path =
      path.substr(0, start) + std::filesystem::path{path.substr(start)}.lexically_normal().native();
  Strings rules{fmt::format("{}({})", tool, exact), fmt::format("{}({})", tool, path)};
  std::erase_if(rules, [](const std::string& one) { return !problem_with(one, false).empty(); });
  return rules;
}

/// A rule that Claude Code would load does not stop Tenter either.
Strings read_rule(const Field& field, Dialect dialect, bool allows, Settings& settings) {
  const bool is_claudes = dialect == Dialect::claude;
  if (!allows || !is_claudes) require_plain(field);
  const std::string problem = problem_with(field.text(), allows);
  if (problem.empty()) return {field.text()};
  Strings instead = allows ? Strings{} : rules_for_exact_path(field.text());
  if (!is_claudes || (!allows && instead.empty())) field.reject(problem);
  settings.warnings.push_back(fmt::format(
      "{}: {}. {}.", field.place(), problem,
      allows ? "It allows nothing" : fmt::format("It is read as {}", fmt::join(instead, " and "))));
  return instead;
}

void merge_bypass_ban(const Field& field, Settings& settings) {
  if (field.value() == false) return;
  if (field.value() != true && !iequals(field.text(), "disable"))
    field.reject(R"(use "disable", or leave this out)");
  settings.bypass_forbidden_by = field.place();
}

/// A slip in a tool's name would leave the rule guarding nothing.
void require_known_tool(const Field& rule) {
  if (names_known_tool(rule.text())) return;
  rule.reject(
      "there is no such tool; start the rule with Bash, Read, Edit, Write, Grep, Glob or "
      "mcp__SERVER");
}

}  // namespace

bool names_known_tool(const std::string& rule) {
  static const RE2 others{R"((?s)MultiEdit|NotebookEdit|WebSearch|mcp__.*|.*\*.*)"};
  const std::string name{trimmed(std::string_view{rule}.substr(0, rule.find('(')))};
  return is_standard_tool(name) || RE2::FullMatch(name, others);
}

void merge_protect(const Field& list, const std::filesystem::path& folder, const Admits& admits,
                   Settings& settings) {
  for (const Field& entry : list.items()) {
    entry.allow_only({"path", "message", "exceptCommands", "shadow"});
    const Field path = entry.at("path");
    require_plain(path);
    const auto message = entry.find("message");
    ProtectedPath rule{path.text(), message ? message->text() : "", {}, folder};
    path.checked([&] { return protect_paths_hook({rule}); });
    if (const auto commands = entry.find("exceptCommands");
        commands && !commands->texts().empty()) {
      commands->checked(
          [&] { return protect_paths_hook({{rule.pattern, "", commands->texts()}}); });
      if (admits(*commands)) rule.except_commands = commands->texts();
    }
    const bool is_exception = rule.pattern.at(rule.pattern.find_first_not_of(" \t\r\n")) == '!';
    const auto shadow = entry.find("shadow");
    auto& rules = shadow && shadow->flag() ? settings.shadow_protect : settings.protect;
    if (!is_exception || admits(path)) rules.push_back(std::move(rule));
  }
}

void merge_rules(const Field& permissions, const SettingsFile& file, const Admits& admits,
                 Settings& settings) {
  permissions.reject_misspelt(
      {"allow", "ask", "deny", "defaultMode", "disableBypassPermissionsMode"});
  if (const auto ban = permissions.find("disableBypassPermissionsMode"))
    merge_bypass_ban(*ban, settings);
  ScopedRules& scoped = settings.rules.scoped.emplace_back();
  scoped.folder = file.folder;
  for (const auto& [key, list] :
       {std::pair{"allow", &scoped.allow}, {"ask", &scoped.ask}, {"deny", &scoped.deny}}) {
    const auto field = permissions.find(key);
    if (!field) continue;
    const bool allows = list == &scoped.allow;
    Strings rules;
    for (const Field& item : field->items()) {
      append(rules, read_rule(item, file.dialect, allows, settings));
      if (file.dialect == Dialect::tenter) require_known_tool(item);
    }
    if (!allows || rules.empty() || admits(*field)) append(*list, rules);
  }
}

void merge_risk_guard(const Field& field, const Admits& admits, Settings& settings) {
  if (field.value().is_bool()) {
    if (field.flag() || admits(field)) settings.risk_guard = field.flag();
    if (field.flag()) settings.risk_guard_is_shadow = false;
    return;
  }
  if (!field.value().is_object())
    field.reject(R"(this must be true, false or {"disable": [RULE, …], "shadow": true})");
  field.allow_only({"disable", "shadow"});
  const auto shadow = field.find("shadow");
  if (!shadow || !shadow->flag() || admits(*shadow)) {
    settings.risk_guard = true;
    if (shadow) settings.risk_guard_is_shadow = shadow->flag();
  }
  if (shadow && !field.find("disable")) return;
  const Field names = field.at("disable");
  names.checked([&] { return risk_guard_hook({names.texts()}); });
  if (!names.texts().empty() && admits(names)) append(settings.risk_options.disable, names.texts());
}

}  // namespace tenter
