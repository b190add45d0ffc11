#include <algorithm>
#include <set>

#include <boost/algorithm/string/predicate.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tenter/hooks/builtin/risk_guard.hpp>
#include <tenter/io/blocking.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>
#include <tenter/shell/paths.hpp>
#include <tenter/shell/secrets.hpp>
#include <tenter/tools/guard.hpp>

#include "changes/finding.hpp"
#include "risk/discarded_work.hpp"
#include "risk/secret_urls.hpp"
#include "risk/shape_index.hpp"

namespace tenter {

namespace {

using namespace risk;

constexpr std::string_view unparsed_rule = "unparsed";
constexpr std::string_view secret_in_url =
    "secrets: The URL holds a secret, which its server would get. Leave the secret out.";
constexpr std::size_t max_findings = 4;
constexpr std::size_t max_named_files = 5;
constexpr std::size_t max_commands_put_to_git = 8;
/// A longer command is judged off the loop.
constexpr std::size_t max_steps_on_loop = 200;

/// Whether the command only says what it would do.
bool is_dry_run(const Command& command) {
  return Arguments{command.args}.has_exactly(
             "--help|-help|--dry-run|--dryrun|--dry_run|--what-if|--pretend") ||
         (!command.args.empty() && one_of(command.args.back().text, "-h|help"));
}

std::string quoted(const Command& command) {
  const std::string text = shell::shown(joined(command.words).text);
  std::string start = preview(text, 120);
  // Between words, since a part of a secret could not be redacted.
  if (start.size() < text.size()) start.erase(start.rfind(' ') + 1);
  return fmt::format("`{}{}`", start, start.size() < text.size() ? "…" : "");
}

/// What the arguments suggest beyond the effects: the files that a search is limited to, and the
/// paths given to a tool that declares nothing.
std::vector<FileUse> hinted_reads(const Invocation& call) {
  std::vector<FileUse> reads;
  const Effects& effects = call.effects();
  for (const auto& argument : call.args()) {
    const std::string_view path = call.string_arg(argument.key());
    const bool is_hint = effects.unknown
                             ? one_of(argument.key(), "path|file|filename|file_path|filePath")
                             : argument.key() == "glob" && !effects.reads.empty();
    if (is_hint && !path.empty() && !path.starts_with('!'))
      reads.push_back(
          {Access::read, shell::absolute_path(call.workspace().native(), shell::as_pattern(path))});
  }
  return reads;
}

using Commands = std::set<const Command*>;

class RiskGuard {
 public:
  explicit RiskGuard(const RiskGuardOptions& options) {
    for (const auto topic : {git_rules, file_rules, database_rules, infrastructure_rules,
                             publishing_rules, download_rules, process_rules, secret_rules})
      std::ranges::move(topic(), std::back_inserter(rules_));
    for (const std::string_view name : {"delete-untracked", "autorun"}) rules_.push_back({name});
    rules_.push_back({unparsed_rule});

    std::vector<std::string_view> names;
    std::ranges::transform(rules_, std::back_inserter(names), &RiskRule::name);
    names.erase(std::ranges::unique(names).begin(), names.end());
    for (const std::string& name : options.disable) {
      const auto is_it = [&](std::string_view known) {
        return boost::algorithm::iequals(known, trimmed(name));
      };
      if (std::ranges::none_of(names, is_it)) {
        throw std::invalid_argument{fmt::format("risk_guard has no rule \"{}\"; its rules are {}",
                                                preview(name), fmt::join(names, ", "))};
      }
      std::erase_if(rules_, [&](const RiskRule& rule) { return is_it(rule.name); });
    }
    for (const RiskRule& rule : rules_) shapes_.add(rule);
  }

  [[nodiscard]] bool has(std::string_view name) const {
    return std::ranges::count(rules_, name, &RiskRule::name) > 0;
  }

  /// One sentence or two for each rule that the call breaks. Nothing if it takes the disk to
  /// tell, and this may not block.
  [[nodiscard]] std::optional<std::string> objections(const Invocation& call, bool may_block,
                                                      const Commands& harmless = {}) const {
    const CallFacts facts{call, may_block};
    std::vector<FileUse> files = call.file_uses();
    std::ranges::move(hinted_reads(call), std::back_inserter(files));
    std::vector<std::vector<const RiskRule*>> by_shape;
    by_shape.reserve(facts.analysis.commands.size());
    for (const Command& command : facts.analysis.commands)
      by_shape.push_back(shapes_.rules_for(command));

    std::vector<std::string> findings;
    for (const RiskRule& rule : rules_) {
      std::string culprit = command_breaking(rule, facts, by_shape, harmless);
      if (culprit.empty()) culprit = file_breaking(rule, facts, files, call.tool());
      if (culprit.empty() || findings.size() == max_findings) continue;
      findings.push_back(fmt::format("{}: {}. {}", rule.name, culprit, rule.safer_way));
    }
    if (facts.needs_disk()) return std::nullopt;
    if (!facts.analysis.problem.empty() && has(unparsed_rule)) {
      findings.push_back(
          fmt::format("{}: The command cannot be checked, because {}. Mend its syntax, or split it "
                      "into simpler commands.",
                      unparsed_rule, facts.analysis.problem));
    }
    return fmt::format("{}", fmt::join(findings, " "));
  }

  Task<Verdict> judge(const BeforeToolContext& call) const {
    const shell::Analysis& analysis = call.parsed_command();
    std::optional<std::string> reason;
    if (analysis.commands.size() + analysis.files.size() <= max_steps_on_loop)
      reason = objections(call, false);
    if (!reason) reason = co_await blocking([&] { return objections(call, true); });
    if (one_of(*reason, "*git-discard: *|*git-history: *")) {
      const Commands harmless = co_await harmless_git_commands(call);
      if (!harmless.empty())
        reason = co_await blocking([&] { return objections(call, true, harmless); });
    }
    if (!call.effects().urls.empty() && has("secrets")) {
      if (co_await blocking([&] { return sends_secret(call); }))
        append_line(*reason, secret_in_url);
    }
    if (reason->empty()) co_return Verdict::proceed();
    co_return Verdict::ask(std::move(*reason));
  }

  Task<Verdict> judge(const ApplyContext& call) const {
    Findings findings;
    for (const auto find : {lost_files, lost_history, lost_stashes, planted_files})
      std::ranges::move(co_await find(call), std::back_inserter(findings));
    std::string reason;
    while (!findings.empty()) {
      const ChangeRule& rule = *findings.front().rule;
      std::vector<std::string> named;
      const std::size_t count = std::erase_if(findings, [&](const Finding& finding) {
        if (finding.rule == &rule && named.size() < max_named_files)
          named.push_back(printable_line(finding.what));
        return finding.rule == &rule;
      });
      if (!has(rule.name) || was_approved(rule, call.approved_question())) continue;
      if (count > named.size()) named.push_back(fmt::format("and {} more", count - named.size()));
      reason += fmt::format("{}{}: The call {}, {}. {}", reason.empty() ? "" : " ", rule.name,
                            fmt::join(named, ", "), rule.harm, rule.safer_way);
    }
    if (reason.empty()) co_return Verdict::proceed();
    co_return Verdict::ask(to_utf8(std::move(reason)));
  }

 private:
  /// Nobody is asked twice about one harm.
  static bool was_approved(const ChangeRule& rule, std::string_view question) {
    // The rule for secrets also asks about reading them.
    if (rule.name == "secrets") return shell::holds(question, rule.harm);
    const auto was_about = [&](std::string_view name) {
      return question.starts_with(fmt::format("{}: ", name)) ||
             shell::holds(question, fmt::format(". {}: ", name));
    };
    const bool is_gits = one_of(rule.name, "git-*|delete-*");
    return was_about(rule.name) || (is_gits && was_about("delete-workspace")) ||
           (one_of(rule.name, "delete-untracked|git-history") && was_about("git-discard"));
  }

  static Task<Commands> harmless_git_commands(const Invocation& call) {
    Commands harmless;
    std::size_t asked = 0;
    for (const Command& command : call.parsed_command().commands) {
      if (!has_shape(command, "git reset|checkout|switch|restore|rm|clean|branch")) continue;
      if (++asked > max_commands_put_to_git) break;
      if (co_await has_nothing_to_lose(call, command)) harmless.insert(&command);
    }
    co_return harmless;
  }

  static bool is_left_to_changes(const RiskRule& rule, const CallFacts& facts,
                                 std::string_view place) {
    return rule.shows_in_changes && facts.is_in_workspace(place) && runs_on_overlay(facts.call);
  }

  static std::string command_breaking(const RiskRule& rule, const CallFacts& facts,
                                      std::span<const std::vector<const RiskRule*>> by_shape,
                                      const Commands& harmless) {
    for (std::size_t i = 0; i < by_shape.size(); ++i) {
      const Command& command = facts.analysis.commands[i];
      const bool breaks = std::ranges::count(by_shape[i], &rule) > 0 ||
                          (rule.by_command && rule.by_command(command, facts));
      if (!breaks || is_left_to_changes(rule, facts, command.directory) ||
          (rule.shows_in_changes && rule.name.starts_with("git-") && harmless.contains(&command)))
        continue;
      if (!is_dry_run(command) && !(rule.excuses && rule.excuses(command, facts)))
        return fmt::format("{} would {}", quoted(command), rule.harm);
    }
    return {};
  }

  static std::string file_breaking(const RiskRule& rule, const CallFacts& facts,
                                   std::span<const FileUse> files, const std::string& tool) {
    for (const FileUse& use : rule.by_file ? files : std::span<const FileUse>{}) {
      if (is_left_to_changes(rule, facts, use.real) || !rule.by_file(use, facts)) continue;
      const bool has_command = use.command != shell::no_command;
      return fmt::format("{} would {} ({})",
                         has_command ? quoted(facts.analysis.commands[use.command]) : tool,
                         rule.harm, preview(shell::shown(use.path), 200));
    }
    return {};
  }

  RiskRules rules_;
  ShapeIndex shapes_;
};

bool has_secret_name(const std::filesystem::path& file) {
  return holds_secrets(file.native());
}

/// A search of a folder names no secret file, and yet could show its lines.
void hide_secrets(const Invocation& call) {
  const auto& reads = call.effects().reads;
  if (reads.empty() || std::ranges::any_of(reads, has_secret_name, &ResolvedPath::real) ||
      std::ranges::any_of(hinted_reads(call), holds_secrets, &FileUse::path))
    return;
  hide_files(call,
             {has_secret_name, "they hold secrets; name one as the path to ask for it", true});
}

}  // namespace

Hook risk_guard_hook(const RiskGuardOptions& options) {
  const auto guard = std::make_shared<const RiskGuard>(options);
  return before_tool("risk_guard",
                     [guard](const BeforeToolContext& call) {
                       if (guard->has("secrets")) hide_secrets(call);
                       return guard->judge(call);
                     },
                     {.on_failure = OnFailure::block, .guard = true})
      .with(before_apply("risk_guard",
                         [guard](const ApplyContext& call) { return guard->judge(call); },
                         {.on_failure = OnFailure::ask}));
}

}  // namespace tenter
