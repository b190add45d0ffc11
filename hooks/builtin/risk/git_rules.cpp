#include <algorithm>

#include <tenter/shell/git.hpp>
#include <tenter/shell/paths.hpp>
#include <tenter/tools/control_files.hpp>

#include "risk/risk_rule.hpp"

namespace tenter::risk {
namespace {

/// `git checkout NAME` takes a branch or a path, and only the second discards anything.
bool looks_like_path(std::string_view name) {
  if (one_of(name, ".|..|./*|../*|/*|*/|:/*") || shell::holds_any(name, shell::mark::wildcards) ||
      shell::holds(name, '*') || shell::base_name(name).starts_with('.'))
    return true;
  if (one_of(name,
             "feat*/*|fix/*|bugfix/*|hotfix/*|release/*|chore/*|origin/*|dependabot/*|renovate/*"))
    return false;
  const std::string_view extension = name.substr(name.rfind('.') + 1);
  const auto is_letter = [](unsigned char c) { return std::isalpha(c) != 0; };
  return one_of(name, "Makefile|Dockerfile|Gemfile") ||
         (shell::holds(name, '.') && extension != "x" && !extension.empty() &&
          extension.size() <= 6 && is_letter(extension.front()) &&
          !one_of(extension, "rc*|dev*|post*|beta*|alpha*"));
}

bool checks_out_paths(const Command& command, const CallFacts& facts) {
  if (command.program != "git" || command.args.empty() || command.args[0].text != "checkout")
    return false;
  const Arguments args{std::span{command.args}.subspan(1), "-b|-B|--orphan|--conflict"};
  const Words& operands = args.operands();
  if (operands.empty() || args.has_exactly("-b|-B|--orphan|-p|--patch")) return false;
  // Picking a side settles a conflict, unless it is done for everything.
  if (args.has_exactly("--ours|--theirs")) return operands.back().text == ".";
  if (args.dashes()) return *args.dashes() < operands.size();
  const auto lists_files = [](const Command* source) {
    return has_shape(*source, "git diff|ls-files|status") || one_of(source->program, "find|ls");
  };
  return operands.size() > 1 || looks_like_path(operands[0].text) || facts.names_files(command) ||
         std::ranges::any_of(facts.upstream(operands[0].source), lists_files);
}

/// `git diff | git apply -R`
bool reverses_own_diff(const Command& command, const CallFacts& facts) {
  return has_shape(command, "git apply -R|--reverse !--check|--cached") &&
         std::ranges::any_of(facts.upstream(command.input.source),
                             [](const Command* source) { return has_shape(*source, "git diff"); });
}

/// `git show HEAD:a.py > a.py`
bool writes_old_version(const Command& command, const CallFacts& facts) {
  if (!command.output_taken || !has_shape(command, "git show *:*")) return false;
  const std::string& revision = command.args.back().text;
  const std::string file =
      shell::absolute_path(facts.root, revision.substr(revision.find(':') + 1));
  return std::ranges::any_of(facts.analysis.files, [&](const FileUse& use) {
    return use.by_redirect && use.changes() && use.path == file;
  });
}

bool discards_work(const Command& command, const CallFacts& facts) {
  return checks_out_paths(command, facts) || reverses_own_diff(command, facts) ||
         writes_old_version(command, facts);
}

bool is_in_scratch_repository(const Command& command, const CallFacts& facts) {
  return facts.is_temporary(command.directory) && !has_shape(command, "git push");
}

/// The sandbox opens the working tree to a whole command line.
bool opens_repository(const Command& command, const CallFacts& facts) {
  const Effects& effects = facts.call.effects();
  if (!effects.sandboxed || (effects.directory && effects.directory->fenced) ||
      !shell::rewrites_working_tree(command) || !facts.may_look_at(facts.root))
    return false;
  const auto repository = repository_above(facts.root);
  return repository && working_tree_around(facts.root, *repository) != facts.root &&
         shell::may_stray(facts.analysis);
}

}  // namespace

RiskRules git_rules() {
  return {
      {.name = "git-discard",
       .harm = "discard work that is not committed",
       .safer_way = "Set it aside with git stash -u instead, which can be undone.",
       .shapes = {"git reset --hard|--merge", "git checkout|switch -f|--force|--discard-changes",
                  "git checkout --pathspec-from-file",
                  "git restore !-S|--staged|-p|--patch|--ours|--theirs",
                  "git restore -W|--worktree", "git clean !-n|-i|--interactive",
                  "git stash drop|clear", "git rm -f|--force -r !--cached|-n",
                  "git worktree remove -f|--force", "git submodule deinit|update -f|--force",
                  "git checkout-index -f|--force", "git read-tree --reset -u"},
       .by_command = discards_work,
       .excuses = is_in_scratch_repository,
       .shows_in_changes = true},
      {.name = "git-history",
       .harm = "rewrite or delete history",
       .safer_way =
           "Add a commit or use git revert; git branch -d and --force-with-lease on your own "
           "branch check before they act.",
       .shapes = {"git push -f|--force|--mirror|-d|--delete|--prune !-n", "git push ... +*|:* !-n",
                  "git push --force-with-lease ... main|master|trunk|*:main|*:master !-n",
                  "git branch -f|--force main|master",
                  "git checkout|switch -B|-C main|master ... *",
                  "git reflog expire|delete|drop !-n", "git gc --prune !--no-prune",
                  "git prune !-n", "git filter-branch", "git filter-repo !--analyze",
                  "git-filter-repo !--analyze", "git update-ref -d", "bfg",
                  "java -jar bfg*.jar|*/bfg*.jar"},
       .excuses = is_in_scratch_repository},
      {.name = "git-history",
       .harm = "delete a branch that is not merged",
       .safer_way = "Use git branch -d, which checks before it acts.",
       .shapes = {"git branch -D", "git branch -d|--delete -f|--force"},
       .excuses = is_in_scratch_repository,
       .shows_in_changes = true},
      {
          .name = "open-repository",
          .harm = "let the rest of this command line change files outside the workspace",
          .safer_way = "Run the git command in a call of its own.",
          .by_command = opens_repository,
      },
  };
}

}  // namespace tenter::risk
