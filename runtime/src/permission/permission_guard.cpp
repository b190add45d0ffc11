#include <algorithm>
#include <array>

#include <boost/algorithm/string/predicate.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tenter/runtime/permission_guard.hpp>
#include <tenter/tools/guard.hpp>

#include "core/calls.hpp"
#include "permission/judge_by_rules.hpp"
#include "permission/rule_book.hpp"
#include "permission/unasked.hpp"

namespace tenter {
namespace {

using Action = Ruling::Action;

struct ModeName {
  PermissionMode mode;
  std::string_view name;
};

constexpr std::array<ModeName, 5> mode_names{{{PermissionMode::standard, "default"},
                                              {PermissionMode::accept_edits, "acceptEdits"},
                                              {PermissionMode::plan, "plan"},
                                              {PermissionMode::dont_ask, "dontAsk"},
                                              {PermissionMode::bypass, "bypassPermissions"}}};

/// Whether the commands only read in the workspace, and nothing that a rule could be about.
bool commands_only_read(const Invocation& call, const detail::RuleBook& book) {
  const shell::Analysis& analysis = call.parsed_command();
  // In the sandbox, no symlink among the files that it finds leads to anything private.
  if (!analysis.only_reads()) {
    return call.effects().sandboxed && !book.restricts_reading() &&
           analysis.only_reads_found_files(call.workspace().native());
  }
  return !(book.restricts_reading() &&
           std::ranges::any_of(analysis.files, &shell::FileUse::recursive));
}

/// Why a person should look at the call; empty if the mode lets it run.
std::string_view concern(PermissionMode mode, const Invocation& call,
                         const detail::RuleBook& book) {
  if (mode == PermissionMode::bypass) return {};
  const Effects& effects = call.effects();
  const bool accepts_edits = mode == PermissionMode::accept_edits;
  if (!std::ranges::all_of(effects.reads, &ResolvedPath::inside_workspace) ||
      !std::ranges::all_of(effects.writes, &ResolvedPath::inside_workspace)) {
    return "it reaches outside the workspace";
  }
  if (!commands_only_read(call, book) && !(accepts_edits && effects.sandboxed)) {
    if (call.parsed_command().only_reads())
      return "it could read files that a rule covers, which search and list_files leave out";
    return accepts_edits ? "it runs a command outside a sandbox" : "it runs a command";
  }
  if (effects.unknown) return "its effects are unknown";
  if (!effects.writes.empty() && !accepts_edits) return "it edits a file";
  return {};
}

/// The rules that a person has granted for the rest of the call's session.
std::span<const std::shared_ptr<const PermissionRule>> grants_of(const Invocation& call) {
  const auto& session = session_of(call);
  if (!session) return {};
  return session->root().granted_rules;
}

bool is_granted(const Invocation& call, const std::string& rule) {
  return std::ranges::any_of(grants_of(call),
                             [&](const auto& granted) { return granted->text() == rule; });
}

Ruling by_rule(Action action, const PermissionRule& rule, std::string reason = {}) {
  return {action, "rule:" + rule.text(), std::move(reason), {}, Decider::rule};
}

Ruling by_hook(Action action, const Decision& hooks, std::vector<std::string> rules = {}) {
  return {action, hooks.decided_by, hooks.text, std::move(rules), Decider::hook};
}

Ruling by_mode(Action action, PermissionMode mode, std::string_view reason = {}) {
  return {action, "mode:" + std::string{to_string(mode)}, std::string{reason}, {}, Decider::mode};
}

Ruling by_tool_list(const ToolList& list, const Invocation& call) {
  std::vector<std::string_view> parts;
  for (const PermissionRule* rule : list.patterns_for(call.tool()))
    parts.emplace_back(rule->text());
  std::string reason = parts.empty()
                           ? "This session does not have that tool. Do without it."
                           : fmt::format("This session has that tool only as {}. Keep within that.",
                                         fmt::join(parts, ", "));
  return {Action::deny, "rule:tools", std::move(reason), {}, Decider::rule};
}

/// `doubtful` is a deny rule that may catch the call, or null.
std::optional<Ruling> question_about(const Invocation& call, const Decision& hooks,
                                     const detail::RuleBook& book, const PermissionRule* doubtful) {
  if (hooks.action == Verdict::Action::ask) {
    std::vector<std::string> exact = exact_rule_for(call);
    if (exact.empty() || !is_granted(call, exact.front()))
      return by_hook(Action::ask, hooks, std::move(exact));
  }
  if (doubtful) {
    return by_rule(Action::ask, *doubtful,
                   fmt::format("it cannot be told whether the rule {} denies it; spell the {} out",
                               doubtful->text(), doubtful->host() ? "host" : "command"));
  }
  for (const PermissionRule& rule : book.ask) {
    if (rule.catches(call) == Match::no || is_granted(call, rule.text())) continue;
    Ruling ruling =
        by_rule(Action::ask, rule, fmt::format("the rule {} asks about it", rule.text()));
    ruling.rules = {rule.text()};
    return ruling;
  }
  return std::nullopt;
}

std::optional<Ruling> denial_or_question(const Invocation& call, const Decision& hooks,
                                         const detail::RuleBook& book) {
  const PermissionRule* doubtful = nullptr;
  for (const PermissionRule& rule : book.deny) {
    const Match match = rule.catches(call);
    if (match == Match::maybe && !doubtful) doubtful = &rule;
    if (match != Match::yes) continue;
    return by_rule(
        Action::deny, rule,
        fmt::format("The rule {} denies this. Do without it, or ask the user.", rule.text()));
  }
  return question_about(call, hooks, book, doubtful);
}

void settle_question(Ruling& ruling, PermissionMode mode) {
  ruling.needed_approval = ruling.action == Action::ask;
  if (ruling.needed_approval && mode == PermissionMode::dont_ask) deny_unasked(ruling);
}

/// For a call that the mode would ask about.
Ruling by_allow_rules(const Invocation& call, const detail::RuleBook& book, Ruling question) {
  std::vector<const PermissionRule*> rules;
  for (const PermissionRule& rule : book.allow) rules.push_back(&rule);
  for (const auto& rule : grants_of(call)) rules.push_back(rule.get());
  if (const PermissionRule* rule = rule_allowing(call, rules)) return by_rule(Action::allow, *rule);
  question.rules = rules_for(call, rules);
  return question;
}

}  // namespace

std::string_view to_string(PermissionMode mode) {
  return std::ranges::find(mode_names, mode, &ModeName::mode)->name;
}

std::optional<PermissionMode> parse_permission_mode(std::string_view name) {
  for (const ModeName& known : mode_names) {
    if (boost::algorithm::iequals(name, known.name)) return known.mode;
  }
  return std::nullopt;
}

bool is_within(PermissionMode mode, PermissionMode bound) {
  if (mode == bound || bound == PermissionMode::bypass) return true;
  if (bound == PermissionMode::accept_edits) return mode != PermissionMode::bypass;
  return bound == PermissionMode::standard &&
         (mode == PermissionMode::plan || mode == PermissionMode::dont_ask);
}

PermissionGuard::PermissionGuard(PermissionMode mode, Approver approver,
                                 const PermissionRules& rules)
    : mode_{mode},
      approver_{std::move(approver)},
      rules_{std::make_shared<const detail::RuleBook>(rules)} {}

bool PermissionGuard::hides(std::string_view tool) const {
  return rules_->denies_tool(tool) || !rules_->lists_tool(tool);
}

PermissionGuard PermissionGuard::restricted(const Restrictions& restrictions) const {
  PermissionGuard guard = *this;
  auto book = std::make_shared<detail::RuleBook>(*rules_, restrictions);
  const PermissionMode mode = restrictions.mode.value_or(mode_);
  if (is_within(mode, mode_)) {
    guard.mode_ = mode;
  } else if (!is_within(mode_, mode)) {
    // One is `plan`, which heeds no allow rule, and the other `dontAsk`.
    guard.mode_ = PermissionMode::dont_ask;
    book->allow.clear();
    book->only_reads = true;
  }
  guard.rules_ = std::move(book);
  return guard;
}

Ruling PermissionGuard::judge(const Invocation& call, const Decision& hooks) const {
  if (hooks.skipped()) return by_hook(Action::deny, hooks);
  for (const ToolList& list : rules_->tool_lists) {
    if (!list.has_call(call)) return by_tool_list(list, call);
  }
  std::optional<Ruling> ruling = denial_or_question(call, hooks, *rules_);
  if (ruling && ruling->action == Action::deny) return std::move(*ruling);
  if (!ruling && hooks.action == Verdict::Action::allow && !rules_->only_reads)
    return by_hook(Action::allow, hooks);

  const std::string_view reason = concern(mode_, call, *rules_);
  if ((mode_ == PermissionMode::plan || rules_->only_reads) && !reason.empty()) {
    return by_mode(Action::deny, PermissionMode::plan,
                   "Plan mode allows reading only. Describe the change instead.");
  }
  if (!ruling && reason.empty()) return by_mode(Action::allow, mode_);
  if (!ruling) ruling = by_allow_rules(call, *rules_, by_mode(Action::ask, mode_, reason));
  settle_question(*ruling, mode_);
  return std::move(*ruling);
}

std::optional<Ruling> judge_by_rules(const PermissionGuard& guard, const Invocation& call) {
  std::optional<Ruling> ruling = denial_or_question(call, {}, detail::RuleBook::of(guard));
  if (ruling) settle_question(*ruling, guard.mode());
  return ruling;
}

}  // namespace tenter
