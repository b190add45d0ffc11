#include "permission/rule_book.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <tenter/tools/guard.hpp>

#include "core/standard_names.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;
using Rules = std::span<const PermissionRule* const>;

constexpr std::size_t max_suggested_rules = 5;
constexpr std::size_t max_suggested_bytes = 4096;

/// The changes that no rule for a command covers.
std::vector<shell::FileUse> edits_of(const Invocation& call) {
  std::vector<shell::FileUse> uses = call.file_uses();
  const auto is_sandboxes_own = [&](const shell::FileUse& use) {
    return call.effects().sandboxed && use.located && use.real.starts_with("/tmp/") &&
           std::ranges::none_of(use.found, &ResolvedPath::inside_workspace);
  };
  std::erase_if(uses, [&](const shell::FileUse& use) {
    return !use.changes() || use.remote || is_sandboxes_own(use) ||
           (!use.by_redirect && use.command != shell::no_command);
  });
  return uses;
}

const PermissionRule* rule_for_commands(const Invocation& call, Rules rules) {
  std::vector<const PermissionRule*> owners;
  std::vector<const CommandPattern*> patterns;
  const auto& commands = call.effects().commands;
  for (const PermissionRule* rule : rules) {
    if (!rule->command()) continue;
    if (commands.size() == 1 && call.parsed_command().complete &&
        rule->command()->spells(commands[0]))
      return rule;
    owners.push_back(rule);
    patterns.push_back(rule->command());
  }
  const auto needed = patterns_allowing(patterns, call.parsed_command(), call.workspace().native());
  return needed && !needed->empty() ? owners[needed->front()] : nullptr;
}

std::string path_rule(std::string_view tool, const ResolvedPath& path) {
  std::string rule = std::string{tool} + (path.inside_workspace() ? "(/" : "(//");
  const std::string name = path.inside_workspace() ? path.relative() : path.real.relative_path();
  for (const char c : name) {
    if (shell::holds("*?[{\\", c)) rule += '\\';
    rule += c;
  }
  return rule + ')';
}

void add_rules(RuleList& list, std::span<const std::string> texts, const RuleContext& context) {
  const std::size_t first = list.size();
  for (const std::string& text : texts) {
    PermissionRule rule{text, context};
    if (!rule.is_exception()) {
      list.push_back(std::move(rule));
      continue;
    }
    for (PermissionRule& earlier : std::span{list}.subspan(first)) earlier.add_exception(rule);
  }
}

/// As with allow rules, commands that only read may accompany those that match.
bool commands_fit(const Invocation& call, Rules rules) {
  if (!edits_of(call).empty()) return false;
  if (rule_for_commands(call, rules)) return true;
  return patterns_allowing({}, call.parsed_command(), call.workspace().native()) &&
         std::ranges::any_of(
             rules, [&](const PermissionRule* rule) { return rule->catches(call) == Match::yes; });
}

}  // namespace

ToolList::ToolList(const std::vector<std::string>& entries) {
  for (const std::string& entry : entries) {
    if (entry.find('(') == std::string::npos) {
      names_.push_back(entry);
    } else {
      patterns_.emplace_back(entry, RuleContext{{}, RuleContext::List::allow});
    }
  }
}

bool ToolList::has_whole(std::string_view tool) const {
  return std::ranges::any_of(names_, [&](const auto& name) { return stands_for(name, tool); });
}

std::vector<const PermissionRule*> ToolList::patterns_for(std::string_view tool) const {
  std::vector<const PermissionRule*> rules;
  for (const PermissionRule& rule : patterns_) {
    const std::string_view text = rule.text();
    if (stands_for(text.substr(0, text.find('(')), tool)) rules.push_back(&rule);
  }
  return rules;
}

bool ToolList::has_tool(std::string_view tool) const {
  return has_whole(tool) || !patterns_for(tool).empty();
}

bool ToolList::has_call(const Invocation& call) const {
  if (has_whole(call.tool())) return true;
  const auto rules = patterns_for(call.tool());
  const auto fits = [&](const PermissionRule* rule) {
    if (rule->covers_call(call)) return true;
    return !rule->command() && !rule->edit_path() && rule->catches(call) == Match::yes;
  };
  if (std::ranges::any_of(rules, fits)) return true;
  if (!call.effects().commands.empty()) return commands_fit(call, rules);
  return rule_allowing(call, rules) != nullptr;
}

detail::RuleBook::RuleBook(const PermissionRules& rules) {
  const auto add = [this](const auto& lists, const fs::path& folder) {
    add_rules(allow, lists.allow, {folder, RuleContext::List::allow});
    add_rules(ask, lists.ask, {folder, RuleContext::List::deny_or_ask});
    add_rules(deny, lists.deny, {folder, RuleContext::List::deny_or_ask});
  };
  add(rules, {});
  unscoped_denials_ = deny.size();
  for (const ScopedRules& scoped : rules.scoped) add(scoped, scoped.folder);
  find_denied_files();
}

detail::RuleBook::RuleBook(const RuleBook& wider, const Restrictions& restrictions)
    : allow{wider.allow},
      ask{wider.ask},
      deny{wider.deny},
      tool_lists{wider.tool_lists},
      only_reads{wider.only_reads || restrictions.mode == PermissionMode::plan},
      unscoped_denials_{wider.unscoped_denials_} {
  add_rules(ask, restrictions.ask, {{}, RuleContext::List::deny_or_ask});
  add_rules(deny, restrictions.deny, {{}, RuleContext::List::deny_or_ask});
  if (restrictions.tools) tool_lists.emplace_back(*restrictions.tools);
  find_denied_files();
}

void detail::RuleBook::find_denied_files() {
  std::vector<PathPattern> unreadable;
  for (const PermissionRule& rule : deny) {
    if (rule.read_path()) unreadable.push_back(*rule.read_path());
  }
  const auto unscoped =
      std::ranges::count_if(std::span{deny}.first(unscoped_denials_),
                            [](const PermissionRule& rule) { return rule.read_path() != nullptr; });
  if (!unreadable.empty()) denied_files.emplace(std::move(unreadable), unscoped);
}

bool detail::RuleBook::denies_tool(std::string_view tool) const {
  return std::ranges::any_of(deny,
                             [&](const PermissionRule& rule) { return rule.covers_tool(tool); });
}

bool detail::RuleBook::lists_tool(std::string_view tool) const {
  return std::ranges::all_of(tool_lists, [&](const ToolList& list) { return list.has_tool(tool); });
}

bool stands_for(std::string_view entry, std::string_view tool) {
  if (entry == tool) return true;
  if (!entry.starts_with("mcp__")) return standard_spelling(entry) == external_name(tool);
  if (entry.ends_with("__*")) entry.remove_suffix(3);
  return tool.starts_with(entry) && tool.substr(entry.size()).starts_with("__");
}

bool detail::RuleBook::restricts_reading(const fs::path& file, const fs::path& workspace) const {
  const auto covers = [&](const PermissionRule& rule) {
    return rule.read_path() ? rule.read_path()->catches(file, workspace)
                            : rule.covers_tool("read_file");
  };
  return std::ranges::any_of(deny, covers) || std::ranges::any_of(ask, covers);
}

bool detail::RuleBook::restricts_reading() const {
  const auto is_for_reading = [](const PermissionRule& rule) {
    return rule.read_path() != nullptr;
  };
  return std::ranges::any_of(deny, is_for_reading) || std::ranges::any_of(ask, is_for_reading);
}

bool detail::RuleBook::restricts_editing() const {
  return std::ranges::any_of(deny, [](const PermissionRule& rule) { return rule.edit_path(); });
}

const PermissionRule* detail::RuleBook::rule_denying(const Change& change,
                                                     const fs::path& workspace) const {
  const auto found = std::ranges::find_if(deny, [&](const PermissionRule& rule) {
    return rule.edit_path() && !change.is_generated_beyond(rule.text()) &&
           rule.edit_path()->catches((workspace / change.path()).lexically_normal(), workspace);
  });
  return found == deny.end() ? nullptr : &*found;
}

void hide_restricted_files(const PermissionGuard& guard, const Invocation& call) {
  if (call.effects().reads.empty()) return;
  const auto& book = detail::RuleBook::of(guard);
  for (const RuleList* list : {&book.deny, &book.ask}) {
    for (const PermissionRule& rule : *list) {
      // What the call names itself has been asked about.
      if (!rule.read_path() || rule.catches(call) == Match::yes) continue;
      hide_files(call, {[pattern = *rule.read_path(), root = call.workspace()](
                            const fs::path& file) { return pattern.catches(file, root); },
                        "a permission rule covers them", list == &book.ask});
    }
  }
}

void freeze_denied_files(const PermissionGuard& guard, const Invocation& call) {
  for (const PermissionRule& rule : detail::RuleBook::of(guard).deny) {
    if (!rule.edit_path()) continue;
    freeze_files(call, rule.text(),
                 [pattern = *rule.edit_path(), root = call.workspace()](const fs::path& file) {
                   return pattern.catches(file, root);
                 });
  }
}

const PermissionRule* rule_allowing(const Invocation& call, Rules rules) {
  if (rules.empty()) return nullptr;
  const auto whole = std::ranges::find_if(
      rules, [&](const PermissionRule* rule) { return rule->covers_call(call); });
  if (whole != rules.end()) return *whole;
  const Effects& effects = call.effects();
  if (effects.unknown) return nullptr;

  const PermissionRule* found = nullptr;
  if (!effects.commands.empty()) {
    found = rule_for_commands(call, rules);
    if (found && found->command()->spells(effects.commands[0])) return found;
    if (!found && !patterns_allowing({}, call.parsed_command(), {})) return nullptr;
  }
  const fs::path root = call.workspace();
  for (const shell::FileUse& use : edits_of(call)) {
    const auto rule = std::ranges::find_if(rules, [&](const PermissionRule* candidate) {
      return candidate->allows_change(call.tool(), use, root);
    });
    if (rule == rules.end()) return nullptr;
    if (!found) found = *rule;
  }
  return found;
}

std::vector<std::string> exact_rule_for(const Invocation& call) {
  const Effects& effects = call.effects();
  if (effects.unknown ||
      effects.commands.size() + effects.reads.size() + effects.writes.size() != 1)
    return {};
  if (!effects.reads.empty()) return {path_rule("Read", effects.reads[0])};
  if (!effects.writes.empty()) return {path_rule("Edit", effects.writes[0])};
  if (!call.parsed_command().complete || effects.commands[0].size() > max_suggested_bytes)
    return {};
  return {fmt::format("Bash({})", exact_pattern(effects.commands[0]))};
}

std::vector<std::string> rules_for(const Invocation& call, Rules given) {
  const Effects& effects = call.effects();
  if (effects.unknown) return {call.tool()};
  const auto is_in_workspace = [](const ResolvedPath& path) {
    return path.inside_workspace() && !path.temporary;
  };
  if (call.kind() == ToolKind::edit && !effects.writes.empty() && effects.commands.empty() &&
      std::ranges::all_of(effects.writes, is_in_workspace))
    return {"Edit(/**)"};
  std::vector<std::string> texts;
  const std::string root = call.workspace();
  for (const shell::Command& command : call.parsed_command().commands) {
    const auto allows_it = [&](const PermissionRule* rule) {
      return rule->command() && rule->command()->allows(command, root);
    };
    if (command.only_reads ||
        (command.implied && !call.parsed_command().commands[command.parent].transparent) ||
        std::ranges::any_of(given, allows_it))
      continue;
    const std::string pattern = pattern_for(command);
    if (pattern.empty() || pattern.size() > max_suggested_bytes ||
        texts.size() > max_suggested_rules)
      return exact_rule_for(call);
    const std::string text = fmt::format("Bash({})", pattern);
    if (std::ranges::count(texts, text) == 0) texts.push_back(text);
  }
  const RuleList suggested(texts.begin(), texts.end());
  std::vector<const PermissionRule*> all(given.begin(), given.end());
  for (const PermissionRule& rule : suggested) all.push_back(&rule);
  return !texts.empty() && rule_allowing(call, all) ? texts : exact_rule_for(call);
}

}  // namespace tenter
