#include "analysis/builtins.hpp"

#include <algorithm>
#include <utility>

#include <tenter/shell/arguments.hpp>
#include <tenter/shell/paths.hpp>

#include "words/lexing.hpp"

namespace tenter::shell {
namespace {

void change_directory(const Command& command, Scope& scope, const IsFolder& is_folder) {
  const Arguments args{command.args};
  std::string target{args.operand(0)};
  if (command.program == "popd" && !scope.pushed_directories.empty()) {
    target = std::move(scope.pushed_directories.back());
    scope.pushed_directories.pop_back();
  } else if (command.program == "cd" && args.operands().empty()) {
    target = joined(scope.find("HOME")->value).text;
  } else if (target == "-" || args.operands().empty()) {
    target = scope.previous_directory.empty() ? Word::unknown().text : scope.previous_directory;
  }
  if (command.program == "pushd") scope.pushed_directories.push_back(scope.directory);
  // One folder out of those that match.
  std::ranges::replace(target, mark::star, mark::some_name);

  if (!is_folder(target)) scope.directory_on_failure = scope.directory;
  if (!scope.other_directory.empty())
    scope.other_directory =
        target.starts_with('/') ? "" : absolute_path(scope.other_directory, target);
  scope.previous_directory = std::exchange(scope.directory, absolute_path(scope.directory, target));
}

void declare(const Command& command, Scope& scope) {
  const Arguments args{command.args};
  scope.unsettled |= args.has("-n|-i");
  const bool is_local = declares_locals(command.words);
  for (const Word& word : args.operands()) {
    const std::string name = word.text.substr(0, name_length(word.text));
    const bool hides_one = is_local && scope.make_local(name) && scope.variables.contains(name);
    if (is_assignment(word.text)) {
      scope.assign(name, {{word.text.substr(name.size() + 1), word.source}});
    } else if (hides_one && command.program == "local") {
      scope.assign(name, {Word::unknown()});  // As after `unset`.
    }
    if (command.program != "export" && !args.has("-x")) continue;
    if (const auto set = scope.variables.find(name); set != scope.variables.end())
      set->second.exported = true;
  }
}

void read(const Command& command, Scope& scope) {
  const Arguments args{command.args, "-d|-n|-N|-p|-t|-u|-i"};
  Words lines = split(command.input, "\n");
  const bool reads_all = command.program != "read" && !lines.empty();
  if (!reads_all && (lines.size() != 1 || args.operands().size() != 1))
    lines = {Word::unknown(command.input.source)};
  for (const Word& name : args.operands()) {
    scope.assign(name.text, lines);
    if (reads_all) break;  // `mapfile` fills one array.
  }
}

void set(const Command& command, Scope& scope) {
  const Arguments args{command.args, "-o", Arguments::Order::options_first};
  const std::string options = joined(args.values("-o")).text;
  scope.exits_on_error |= args.has("-e") || holds(options, "errexit");
  if (args.operand(0).starts_with('+')) {
    scope.exits_on_error &= !holds(args.operand(0), 'e');
  } else if (args.dashes() || !args.operands().empty()) {
    scope.variables["@"] = {args.operands()};
  }
}

}  // namespace

bool declares_locals(const Words& words) {
  if (words.empty() || !one_of(words[0].text, "local|declare|typeset")) return false;
  const Words args{words.begin() + 1, words.end()};
  return !Arguments{args}.has("-g|-p|-f|-F");
}

void apply_builtin(const Command& command, Scope& scope, const IsFolder& is_folder) {
  const std::string& name = command.program;
  const Words& args = command.args;
  if (one_of(name, "cd|pushd|popd")) {
    change_directory(command, scope, is_folder);
  } else if (one_of(name, "export|declare|typeset|local|readonly")) {
    declare(command, scope);
  } else if (one_of(name, "read|mapfile|readarray")) {
    read(command, scope);
  } else if (name == "set") {
    set(command, scope);
  } else if (name == "unset") {
    // Empty, as a variable that was never set may be.
    for (const Word& variable : args) scope.assign(variable.text, {Word::unknown()});
  } else if (name == "printf" && args.size() > 1 && args[0].text == "-v") {
    scope.assign(args[1].text, {Word::unknown()});
  } else if (name == "shift") {
    Words& parameters = scope.variables["@"].value;
    if (!parameters.empty()) parameters.erase(parameters.begin());
    if (!args.empty()) parameters = {Word::unknown()};
  } else if (name == "trap" && args.size() > 1) {
    scope.traps.push_back(args[args[0].text == "--" ? 1 : 0]);
  } else if (one_of(name, "exit|return|break|continue")) {
    scope.has_left = true;
  } else if (one_of(name, "alias|enable|hash|shopt")) {
    scope.unsettled = true;
  }
}

}  // namespace tenter::shell
