#include "protection/protected_changes.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tenter/io/blocking.hpp>
#include <tenter/io/text.hpp>
#include <tenter/shell/paths.hpp>
#include <tenter/tools/control_files.hpp>
#include <tenter/tools/git.hpp>

#include "changes/git_control.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_named_files = 10;

struct Findings {
  /// With the rule's advice, or with none for the settings of a project further down.
  std::map<const Change*, std::string_view> unless_checked_out;
  std::vector<std::string> controls;
};

/// Its functions block.
class Inspection {
 public:
  Inspection(const Protection& protection, const ApplyContext& call)
      : protection_{protection},
        call_{call},
        root_{call.workspace()},
        controls_{protection.control_files(call)} {
    for (const Protection::Rule& rule : protection.rules()) {
      if (!rule.excepts(call)) in_force_.insert(&rule);
    }
  }

  Findings run() {
    for (const Change& change : call_.changes()) inspect(change);
    return std::move(found_);
  }

  /// Whether a checkout of the file would get past a rule, or change what runs.
  [[nodiscard]] bool guards(const Change& change) const {
    const fs::path file = (root_ / change.path()).lexically_normal();
    return is_control(change, file) || in_force_.contains(protection_.rule_for(file, root_));
  }

 private:
  void inspect(const Change& change) {
    const std::string& path = change.path();
    const bool is_generated = !change.generated_folder().empty();
    const auto git = split_git_path(path);
    if (git && !shell::one_of(git->rest, "config*|commondir|hooks*")) return;
    const fs::path file = (root_ / path).lexically_normal();
    if (git) return inspect_git_file(change, file, git->rest);
    if (is_control(change, file)) return found_.controls.push_back(path);
    if (is_generated && std::ranges::all_of(in_force_, [&](const Protection::Rule* rule) {
          return change.is_generated_beyond(rule->pattern);
        }))
      return;
    if (!is_generated && change.after().exists() && is_control_file(file.native()) &&
        !has_moved_with_folder(change, call_.changes()))
      found_.unless_checked_out.emplace(&change, "");

    std::vector<fs::path> names = protection_.links_to(file, root_);
    names.push_back(file);
    for (const fs::path& name : names) {
      const Protection::Rule* rule = protection_.rule_for(name, root_);
      if (in_force_.contains(rule) && !change.is_generated_beyond(rule->pattern))
        found_.unless_checked_out.insert_or_assign(&change, rule->advice);
    }
  }

  void inspect_git_file(const Change& change, const fs::path& file, std::string_view rest) {
    // The loss of a whole repository is for `risk_guard` to judge.
    const bool is_removed = !change.after().exists() && !change.loses_folder() &&
                            !rest.ends_with(".sample") && !rest.ends_with(".lock");
    if (is_control(change, file) && (is_removed || changes_what_git_runs(change, rest)))
      found_.controls.push_back(change.path());
  }

  /// A symlink could also take the place of a control file's folder.
  [[nodiscard]] bool is_control(const Change& change, const fs::path& file) const {
    const bool is_link = !change.after().target.empty();
    return std::ranges::any_of(controls_, [&](const fs::path& control) {
      return shell::is_within(file.native(), control.native()) ||
             (is_link && shell::is_within(control.native(), file.native()));
    });
  }

  const Protection& protection_;
  const ApplyContext& call_;
  fs::path root_;
  std::vector<fs::path> controls_;
  std::set<const Protection::Rule*> in_force_;
  Findings found_;
};

std::string named(std::span<const std::string> paths) {
  const auto first = paths.first(std::min(paths.size(), max_named_files));
  return printable_line(
      fmt::format("{}{}", fmt::join(first, ", "), first.size() < paths.size() ? " and more" : ""));
}

}  // namespace

Task<Verdict> judge_changes(const Protection& protection, const ApplyContext& call) {
  // A symlink could take the place of a control file's folder.
  if (const auto changes = call.changes();
      changes.size() == 1 && changes.front().after().target.empty() &&
      protection.is_plainly_unprotected(call.workspace() / changes.front().path(), call))
    co_return Verdict::proceed();
  std::optional<Inspection> inspection;
  Findings found = co_await blocking([&] { return inspection.emplace(protection, call).run(); });
  const auto is_guarded = [&](const Change& change) { return inspection->guards(change); };
  const std::vector<Change> stored = co_await stored_in_git(call, call.changes(), is_guarded);
  if (!stored.empty()) {
    co_return Verdict::skip(fmt::format("{} is protected, and the call gives git another version.",
                                        printable_line(stored.front().path())));
  }
  std::vector<const Change*> suspects;
  suspects.reserve(found.unless_checked_out.size());
  for (const auto& [change, advice] : found.unless_checked_out) suspects.push_back(change);
  std::vector<std::string> gits;
  if (!suspects.empty())
    gits = co_await checked_out(call, call.changes(), suspects, call.started());

  std::vector<std::string> rejected;
  std::set<std::string_view> advice;
  bool takes_folder = false;
  for (const auto& [change, its_advice] : found.unless_checked_out) {
    if (std::ranges::binary_search(gits, change->path())) continue;
    (its_advice.empty() ? found.controls : rejected).push_back(change->path());
    if (its_advice.empty()) continue;
    advice.insert(its_advice);
    takes_folder |= change->loses_folder();
  }
  const std::string reason =
      fmt::format("{} {} protected. {}", named(rejected), rejected.size() == 1 ? "is" : "are",
                  fmt::join(advice, " "));
  // Keeping the one file would leave a wreck of its folder.
  if (takes_folder) co_return Verdict::skip(reason);
  Verdict verdict;
  if (!found.controls.empty()) {
    verdict = Verdict::ask(
        fmt::format("The call changes {}, which decides what runs outside the sandbox.",
                    named(found.controls)));
  }
  if (rejected.empty()) co_return verdict;
  co_return verdict.and_reject(std::move(rejected), reason);
}

}  // namespace tenter
