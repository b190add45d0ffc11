#include <fmt/format.h>

#include "manual/manual.hpp"

namespace tenter::app {
namespace {

constexpr std::string_view opening = R"(.TH TENTER 1 "" "Tenter {}" "User Commands"
.ad l
.nh
.SH NAME
tenter \- run LLM agents in real repositories
.SH SYNOPSIS
.B tenter
.RI [ COMMAND "] [" OPTION ]...
.SH DESCRIPTION
)";

constexpr std::string_view ending = R"(.SH EXIT STATUS
0 if it completed; 1 if it failed; 2 for wrong usage or settings; 3 if a run met a limit; 130 if it was cancelled.
.SH ENVIRONMENT
.TP
.B TENTER_MODEL
The model, where no flag names one.
.TP
.BR OPENAI_API_KEY ", " ANTHROPIC_API_KEY
The provider's key.
.TP
.BR BROWSER ", " MCP_CLIENT_SECRET
The program that opens the page, and the secret of a client that you have registered, for
.BR "tenter mcp login" .
.TP
.B TENTER_STATE_DIR
Where sessions and snapshots are kept.
.TP
.B TENTER_TOKEN
A key with all roles, for
.BR "tenter serve" .
.SH FILES
.TP
.I ~/.config/tenter/settings.json
Your settings.
.TP
.I .tenter/settings.json
A workspace's settings. What runs a program or grants anything needs
.BR "tenter trust" .
.SH SEE ALSO
The manual starts at
.IR share/doc/tenter/README.md ,
under the prefix that Tenter was installed in.
)";

/// One line of roff that shows `text` as it is.
std::string roff(std::string_view text) {
  std::string line = "\\&";
  for (const char c : text) {
    if (c == '-' || c == '\\') line += '\\';
    line += c == '\n' ? ' ' : c;
  }
  return line + '\n';
}

std::string section_of(const CommandHelp& command) {
  std::string section = roff(command.help);
  for (const auto& [name, type, help] : command.options) {
    if (name == "--help" && !command.path.empty()) continue;
    const std::string form = name.starts_with('-') ? fmt::format("{} {}", name, type) : type;
    section += ".TP\n.B\n" + roff(form) + roff(help);
  }
  return section;
}

}  // namespace

std::string man_page(Commands commands, std::string_view version) {
  std::string page = fmt::format(opening, version) + section_of(commands[0]) + ".SH COMMANDS\n";
  for (const CommandHelp& command : commands.subspan(1)) {
    if (command.commands.empty())
      page += fmt::format(".SS tenter {}\n{}", command.path, section_of(command));
  }
  return page.append(ending);
}

}  // namespace tenter::app
