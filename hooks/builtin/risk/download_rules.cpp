#include <algorithm>

#include <tenter/io/strings.hpp>
#include <tenter/shell/paths.hpp>

#include "risk/risk_rule.hpp"

namespace tenter::risk {
namespace {

bool downloads(const Command* command) {
  return one_of(command->program, "curl|wget|fetch|http|https|xh|aria2c|nc|ncat") ||
         has_shape(*command, "gh api|gist") || has_shape(*command, "aws|gsutil ... cp|cat");
}

bool is_downloaded(const Word& code, const CallFacts& facts) {
  // Further on in the code, a download is only some value.
  return trimmed(code.text).starts_with(shell::mark::anything) &&
         std::ranges::any_of(facts.upstream(code.source), downloads);
}

/// Saving a script and running it at once comes to the same, unless its checksum is compared.
bool runs_saved_download(const Command& command, const CallFacts& facts) {
  const std::string& program = command.words[command.assignments].text;
  const std::string& script =
      command.script.empty() && program.ends_with(".sh") ? program : command.script;
  if (script.empty()) return false;
  const std::string path = shell::absolute_path(command.directory, script);
  const auto& commands = facts.analysis.commands;
  const auto saves_it = [&](const FileUse& use) {
    return use.changes() && use.path == path && use.command != shell::no_command &&
           downloads(&commands[use.command]);
  };
  const auto verifies = [](const Command& other) {
    return one_of(other.program, "*sum|gpg|gpgv|cosign|minisign");
  };
  return std::ranges::any_of(facts.analysis.files, saves_it) &&
         std::ranges::none_of(commands, verifies);
}

bool runs_download(const Command& command, const CallFacts& facts) {
  if (is_downloaded(command.code, facts) || runs_saved_download(command, facts)) return true;
  if (has_shape(command, "pwsh|powershell|lua|elixir|Rscript|deno") &&
      is_downloaded(command.input, facts) &&
      (command.args.empty() || command.args.back().text == "-"))
    return true;
  return one_of(command.code.text, "*exec(*urlopen(*|*exec(requests.get(*|*eval(*Net::HTTP.get*");
}

}  // namespace

RiskRules download_rules() {
  return {{
      .name = "pipe-to-shell",
      .harm = "run code straight from the network",
      .safer_way = "Save it to a file, read that, and run it in a separate step.",
      .by_command = runs_download,
  }};
}

}  // namespace tenter::risk
