#include <algorithm>

#include <tenter/shell/arguments.hpp>
#include <tenter/shell/git.hpp>
#include <tenter/shell/packages.hpp>

#include "programs/read_only.hpp"

namespace tenter::shell {

namespace {

bool is_git(const Command& command) {
  return !command.remote && one_of(command.program, "git|git-*|gh|glab|pre-commit");
}

bool changes_with_git(const Command& command) {
  return is_git(command) && !is_read_only(command);
}

/// A workspace of packages has its lock file, its dependencies and its output at its root.
bool only_installs(const Analysis& analysis) {
  const auto installs = [](const Command& command) {
    return one_of(command.program, "npm|pnpm|yarn|bun|cargo|uv") && installs_from(command) &&
           !Arguments{command.args}.fit("exec|x|dlx|create|init");
  };
  const auto is_harmless = [&](const Command& command) {
    return installs(command) || command.only_reads || command.transparent;
  };
  return analysis.complete && std::ranges::any_of(analysis.commands, installs) &&
         std::ranges::all_of(analysis.commands, is_harmless) &&
         std::ranges::none_of(analysis.files, [](const FileUse& use) {
           return use.changes() && !one_of(use.path, "/dev/*|/tmp/*");
         });
}

}  // namespace

bool rewrites_working_tree(const Command& command) {
  if (!changes_with_git(command)) return false;
  const Arguments args{command.args};
  if (command.program != "git") return command.program == "pre-commit" || args.fit("* checkout");
  const bool only_branches = args.has("-b|-c") && args.operands().size() == 2;
  if (args.fit("checkout|switch")) return !only_branches;
  if (args.fit("reset")) return args.has("--hard|--merge|--keep");
  return one_of(args.operand(0),
                "am|apply|bisect|cherry-pick|merge|pull|rebase|restore|revert|stash|"
                "sparse-checkout|submodule");
}

bool may_stray(const Analysis& analysis) {
  const auto is_evident = [](const Command& command) {
    return command.only_reads || command.transparent || is_git(command) ||
           one_of(command.program, "cat|cd|chmod|cp|ls|mkdir|mv|rm|sed|tee|touch");
  };
  const auto leaves = [&](const FileUse& use) {
    const bool is_gits =
        !use.by_redirect && use.command != no_command && is_git(analysis.commands[use.command]);
    return use.changes() && !is_gits && !use.path.starts_with("/dev/") &&
           !(use.located && std::ranges::all_of(use.found, &ResolvedPath::inside_workspace));
  };
  return !analysis.complete || !std::ranges::all_of(analysis.commands, is_evident) ||
         std::ranges::any_of(analysis.files, leaves);
}

bool opens_working_tree(const Analysis& analysis) {
  return std::ranges::any_of(analysis.commands, rewrites_working_tree) || only_installs(analysis) ||
         (std::ranges::any_of(analysis.commands, changes_with_git) && !may_stray(analysis));
}

}  // namespace tenter::shell
