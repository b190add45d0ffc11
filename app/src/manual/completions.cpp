#include <fmt/format.h>

#include "manual/manual.hpp"
#include "text/shell_quoting.hpp"

// Each script finds the command so far, and offers what stands under it.
namespace tenter::app {
namespace {

std::vector<CommandHelp::Option> flags_of(const CommandHelp& command) {
  auto flags = command.options;
  std::erase_if(flags, [](const auto& option) { return !option.name.starts_with('-'); });
  return flags;
}

/// Such as `'run'|'keys create'`.
std::string paths_of(Commands commands, std::string_view separator) {
  std::string paths;
  for (const CommandHelp& command : commands.subspan(1))
    paths.append(paths.empty() ? "" : separator).append(single_quoted(command.path));
  return paths;
}

}  // namespace

std::string bash_completion(Commands commands) {
  std::string cases;
  for (const CommandHelp& command : commands) {
    std::string words;
    std::string valued;
    for (const auto& [name, help] : command.commands) words += name + ' ';
    for (const auto& flag : flags_of(command)) {
      words += flag.name + ' ';
      if (!flag.type.empty()) valued += flag.name + ' ';
    }
    cases += fmt::format("    '{}') words='{}' valued=' {}' ;;\n", command.path, words, valued);
  }
  return fmt::format(R"sh(_tenter() {{
  local word command='' words valued
  for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    word=${{command:+$command }}$word
    case $word in {}) command=$word ;; *) break ;; esac
  done
  case $command in
{}  esac
  COMPREPLY=()
  [[ $valued == *" $3 "* ]] || mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}}
complete -o default -F _tenter tenter
)sh",
                     paths_of(commands, "|"), cases);
}

std::string zsh_completion(Commands commands) {
  std::string cases;
  for (const CommandHelp& command : commands) {
    std::string specs;
    for (const auto& [name, type, help] : flags_of(command)) {
      const char* action = type == "DIR" ? "_files -/" : " ";
      const std::string value =
          type.empty() ? "" : fmt::format(":value:{}", type == "FILE" ? "_files" : action);
      specs += " \\\n      " + single_quoted(fmt::format("*{}[{}]{}", name, help, value));
    }
    std::string below;
    for (const auto& [name, help] : command.commands)
      below += ' ' + single_quoted(fmt::format("{}:{}", name, help));
    cases +=
        fmt::format("  '{}')\n    below=({})\n    specs=({}) ;;\n", command.path, below, specs);
  }
  return fmt::format(R"sh(#compdef tenter
local command='' word
local -a below specs
while ((CURRENT > 2)); do
  word=${{command:+$command }}$words[2]
  case $word in {}) command=$word ;; *) break ;; esac
  shift words
  ((CURRENT--))
done
case $command in
{}esac
if ((CURRENT == 2 && $#below)) && [[ $PREFIX != -* ]]; then
  _describe command below
else
  _arguments $specs '*: :_default'
fi
)sh",
                     paths_of(commands, "|"), cases);
}

std::string fish_completion(Commands commands) {
  std::string script = fmt::format(R"sh(function __tenter_at
  set -l command
  for word in (commandline -opc)[2..]
    contains -- (string join ' ' -- $command $word) {}; or break
    set -a command $word
  end
  test "$command" = "$argv"
end
complete -c tenter -f
)sh",
                                   paths_of(commands, " "));
  for (const CommandHelp& command : commands) {
    const std::string start = fmt::format("complete -c tenter -n '__tenter_at {}'", command.path);
    for (const auto& [name, help] : command.commands)
      script += fmt::format("{} -a {} -d {}\n", start, name, single_quoted(help));
    for (const auto& [name, type, help] : flags_of(command)) {
      const char* value = type == "DIR" || type == "FILE" ? " -rF" : " -x";
      script += fmt::format("{} -l {}{} -d {}\n", start, name.substr(2), type.empty() ? "" : value,
                            single_quoted(help));
    }
  }
  return script;
}

}  // namespace tenter::app
