#include <array>

#include <tenter/shell/arguments.hpp>

#include "programs/behaviour.hpp"
#include "programs/one_liners.hpp"

namespace tenter::shell {
namespace {

/// A framework's command that runs code, given in its arguments or on stdin.
struct Console {
  std::string_view programs;
  /// As for `Arguments::fit`.
  std::string_view shape;
  Language language;
  /// The options whose values are code. Without any, the last operand is.
  std::string_view code_options;
};

constexpr auto consoles = std::to_array<Console>({
    {"artisan", "tinker", Language::php, "--execute"},
    {"tinker|psysh", "", Language::php, "--execute"},
    {"wp|drush", "eval|ev|php:eval|php-eval|shell", Language::php},
    {"rails", "runner|r|console|c", Language::ruby},
    {"rake", "", Language::ruby, "-e|-E|-p|--execute*"},
    {"manage.py|django-admin|django|flask", "shell|shell_plus", Language::python, "-c|--command"},
    // Elixir's strings, comments and calls look enough like Ruby's.
    {"mix", "run", Language::ruby, "-e|--eval"},
    {"mix", "eval", Language::ruby},
});

}  // namespace

void follow_console(const Command& command, Behaviour& behaviour) {
  for (const Console& console : consoles) {
    if (!one_of(command.program, console.programs)) continue;
    const Arguments args{command.args,
                         console.code_options.empty() ? "-e|--environment" : console.code_options};
    if (!args.fit(console.shape)) continue;
    Words code = args.values(console.code_options);
    if (console.code_options.empty() && args.operands().size() > 1 && args.operand(1) != "-")
      code.push_back(args.operands().back());
    if (code.empty()) code.push_back(command.input);
    read_one_liner(joined(code, "\n").text, console.language, behaviour);
  }
}

}  // namespace tenter::shell
