#include "git/git_use.hpp"

#include <algorithm>

#include <tenter/shell/arguments.hpp>

namespace tenter {
namespace {

using shell::one_of;

constexpr std::string_view checkouts =
    "checkout|switch|restore|reset|stash|pull|merge|rebase|cherry-pick|revert|bisect|clone|"
    "worktree|submodule";
constexpr std::string_view bookkeeping =
    "add|commit|fetch|push|branch|tag|status|log|diff|show|remote|ls-remote|config";

}  // namespace

GitUse::GitUse(const Invocation& call) {
  const shell::Analysis& analysis = call.parsed_command();
  bool does_more = !analysis.complete || analysis.redirects_blindly() || call.effects().unknown ||
                   std::ranges::any_of(analysis.files, [](const shell::FileUse& use) {
                     return use.by_redirect && use.changes();
                   });
  for (const shell::Command& command : analysis.commands) {
    const shell::Arguments args{command.args};
    const std::string_view subcommand = command.program == "git" ? args.operand(0) : "";
    if (one_of(subcommand, checkouts)) {
      checks_out = true;
      for (const shell::Word& word : command.args)
        sources.push_back(word.text.substr(word.text.starts_with("--source=") ? 9 : 0));
    }
    stores |= one_of(subcommand, "add|commit|stage|rm|mv|am|apply|hash-object|update-index") ||
              (subcommand == "stash" && !one_of(args.operand(1), "pop|apply|list"));
    const bool is_gits =
        !command.altered && (one_of(subcommand, checkouts) || one_of(subcommand, bookkeeping));
    does_more |= !is_gits && !command.only_reads;
  }
  is_only_git = !does_more;
  std::erase_if(sources, [&](const std::string& word) {
    return stores || word.starts_with('-') || shell::holds_any(word, ":\n");
  });
}

}  // namespace tenter
