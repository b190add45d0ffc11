#include "interactive/permission_modes.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "assembly/assembly.hpp"
#include "assembly/session_choices.hpp"
#include "settings/settings_file.hpp"
#include "terminal/table.hpp"

namespace tenter::app {
namespace {

struct Mode {
  PermissionMode mode;
  std::string_view effect;
};

constexpr auto modes = std::to_array<Mode>({
    {PermissionMode::standard, "Asks before edits and commands"},
    {PermissionMode::accept_edits,
     "Edits the workspace and runs sandboxed commands without asking"},
    {PermissionMode::plan, "Only reads"},
    {PermissionMode::dont_ask, "Denies whatever would ask"},
    {PermissionMode::bypass, "Runs everything, unless a rule or a hook objects"},
});

void print_rules(InteractiveSession& session) {
  std::vector<Row> rows{{"RULE", "DOES"}};
  const auto add = [&](const std::vector<std::string>& rules, const char* effect) {
    for (const std::string& rule : rules) rows.push_back({rule, effect});
  };
  const auto add_lists = [&](const auto& lists) {
    add(lists.deny, "deny");
    add(lists.ask, "ask");
    add(lists.allow, "allow");
  };
  const PermissionRules& rules = policy_of(session.agent).settings().rules;
  add_lists(rules);
  std::ranges::for_each(rules.scoped, add_lists);
  if (session.state) add(granted_rules_of(*session.state), "allow in this session");
  if (rows.size() > 1) return print_table(rows);
  Screen::out().write("There are no rules. Add them under \"permissions\" in the settings.\n");
}

}  // namespace

std::set<std::string> mode_names() {
  std::set<std::string> names;
  for (const Mode& one : modes) names.emplace(to_string(one.mode));
  return names;
}

PermissionMode mode_after(PermissionMode mode) {
  if (mode == PermissionMode::standard) return PermissionMode::accept_edits;
  return mode == PermissionMode::accept_edits ? PermissionMode::plan : PermissionMode::standard;
}

void choose_mode(InteractiveSession& session, const std::string& name) {
  session.refresh();
  if (name.empty()) {
    std::vector<Row> rows{{"MODE", "DOES"}};
    for (const auto& [mode, effect] : modes)
      rows.push_back({std::string{to_string(mode)}, std::string{effect}});
    print_table(rows);
  } else {
    session.agent.switch_mode(mode_named(name));
  }
  Screen::out().write(fmt::format("The mode is {}.{}\n", to_string(session.mode()),
                                  name.empty() ? " /mode NAME or Shift-Tab changes it." : ""));
}

void choose_permissions(InteractiveSession& session, const std::string& name) {
  choose_mode(session, name);
  if (name.empty()) print_rules(session);
}

}  // namespace tenter::app
