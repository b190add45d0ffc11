#pragma once

#include <span>
#include <string>
#include <string_view>

#include "command_line/parser.hpp"

namespace tenter::app {

/// The program comes first.
using Commands = std::span<const CommandHelp>;

std::string man_page(Commands commands, std::string_view version);
std::string bash_completion(Commands commands);
std::string zsh_completion(Commands commands);
std::string fish_completion(Commands commands);

}  // namespace tenter::app
