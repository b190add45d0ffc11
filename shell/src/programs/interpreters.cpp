#include <array>

#include <tenter/shell/arguments.hpp>
#include <tenter/shell/paths.hpp>

#include "programs/behaviour.hpp"
#include "programs/one_liners.hpp"

namespace tenter::shell {
namespace {

struct Interpreter {
  std::string_view programs;
  /// Absent for a shell.
  std::optional<Language> language;
  std::string_view valued;
  /// The options whose values are code, and those after which the first operand is.
  std::string_view code_options;
  std::string_view code_switches;
};

constexpr auto interpreters = std::to_array<Interpreter>({
    {"sh|bash|dash|zsh|ksh|ash|mksh|fish", std::nullopt, "-o|-O|--rcfile|--init-file", "", "-c"},
    {"source|.", std::nullopt},
    {"python|python2*|python3*|pypy*|ipython", Language::python, "-W|-X", "", "-c"},
    {"node|nodejs|bun|tsx|ts-node", Language::javascript,
     "-e|-r|--eval|--require|--import|--loader|--env-file|--input-type", "-e|--eval", "-p|--print"},
    {"ruby", Language::ruby, "-e|-r|-I|-C", "-e"},
    {"perl", Language::perl, "-e|-E|-M|-I", "-e|-E"},
    {"php", Language::php, "-r|-d|-c|-S|-t", "-r"},
});

Words after_first(const Words& words) {
  return words.empty() ? words : Words{words.begin() + 1, words.end()};
}

/// Fills in `code` or `script`, and gives the arguments that it gets.
Words find_code(const Interpreter& interpreter, const Arguments& options, Command& command) {
  const Words& operands = options.operands();
  if (const Words lines = options.values(interpreter.code_options); !lines.empty()) {
    command.code = joined(lines, "\n");
    return operands;
  }
  if (options.has_exactly(interpreter.code_switches) && !operands.empty()) {
    command.code = operands[0];
    return after_first(after_first(operands));  // A shell's next word is `$0`.
  }
  if (operands.empty() || (!interpreter.language && options.has("-s"))) {
    command.code = command.input;
    return operands;
  }
  if (one_of(operands[0].text, "-|/dev/stdin")) {
    command.code = command.input;
  } else if (is_stream(operands[0].text)) {
    command.code = Word::unknown(operands[0].source);
  } else {
    command.script = operands[0].text;
  }
  return after_first(operands);
}

/// The `NAME` of `sh -c CODE NAME`.
std::optional<Word> name_given(const Interpreter& shell, const Arguments& options) {
  if (!options.has_exactly(shell.code_switches) || options.operands().size() < 2)
    return std::nullopt;
  return options.operands()[1];
}

void follow(const Interpreter& interpreter, Command& command, Behaviour& behaviour) {
  const Arguments options{command.args, interpreter.valued, Arguments::Order::options_first};
  const bool is_shell = !interpreter.language;
  if (is_shell && options.has("-n") && !options.has("-c")) return;  // It only checks the syntax.
  Words parameters = find_code(interpreter, options, command);

  if (!command.script.empty()) {
    // `python manage.py flush` and `python -m twine upload` are commands of their own.
    behaviour.launches.push_back({.command = options.operands()});
  } else if (is_shell && !command.code.text.empty()) {
    command.transparent = !command.altered && !options.has("-i|--rcfile|--init-file");
    behaviour.launches.push_back({.code = command.code,
                                  .parameters = std::move(parameters),
                                  .name = name_given(interpreter, options),
                                  .implied = false,
                                  .in_this_shell = one_of(command.program, "source|."),
                                  .input = options.has("-c") ? command.input : Word{}});
  } else if (!is_shell) {
    read_one_liner(command.code.text, *interpreter.language, behaviour);
    if (!one_of(command.program, "perl|ruby") || !options.has("-n|-p")) return;
    for (const Word& file : parameters)
      behaviour.add(options.has("-i") ? Access::write : Access::read, file.text);
  }
}

}  // namespace

void follow_interpreter(Command& command, Behaviour& behaviour) {
  if (command.program == "eval") {
    command.code = joined(command.args);
    command.transparent = !command.altered;
    behaviour.launches.push_back({.code = command.code, .implied = false, .in_this_shell = true});
  } else if (command.program == "deno" && Arguments{command.args}.fit("eval")) {
    command.code = command.args.back();
    read_one_liner(command.code.text, Language::javascript, behaviour);
  } else if (one_of(command.program, "sudo|su") && behaviour.launches.empty()) {
    // With no command, these start a shell.
    behaviour.launches.push_back({.command = {{"sh"}}});
  }
  for (const Interpreter& interpreter : interpreters) {
    if (one_of(command.program, interpreter.programs) && behaviour.launches.empty())
      follow(interpreter, command, behaviour);
  }
}

}  // namespace tenter::shell
