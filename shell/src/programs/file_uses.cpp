#include <array>

#include <tenter/shell/arguments.hpp>
#include <tenter/shell/secrets.hpp>

#include "programs/behaviour.hpp"

namespace tenter::shell {
namespace {

constexpr std::string_view always = "always";

/// A program that does one thing to the files that its operands name.
struct FileProgram {
  std::string_view programs;
  Access access;
  std::string_view valued;
  /// The options that make it descend into folders, or `always`. With no operand it then takes `.`.
  std::string_view recursive;
  /// If not empty, the first operand is a pattern or a script, unless one of these gives that.
  std::string_view script;
  /// The options that make it edit the files instead, and that make it show no content.
  std::string_view in_place;
  std::string_view silent;
};

constexpr std::string_view grep_options =
    "-e|-f|-m|-A|-B|-C|-d|--regexp|--file|--max-count|--*context|--include|--exclude*";
constexpr std::string_view ripgrep_options =
    "-e|-f|-m|-A|-B|-C|-g|-t|-T|-r|-j|-M|--regexp|--file|--max-count|--max-depth|--*context|"
    "--*glob|--type|--type-not|--replace|--sort|--color";
constexpr std::string_view no_lines = "-l|-c|-q|--files|--files-with*|--count|--quiet";

constexpr auto file_programs = std::to_array<FileProgram>({
    {"cat|tac|less|more|bat|batcat|strings|rev|zcat|bzcat|xzcat|comm|cmp|uniq|pbcopy",
     Access::read},
    {"vi|vim|nvim|view|nano|emacs|code|xclip|gzip|bzip2|xz|zstd|iconv|envsubst", Access::read},
    {"head|tail", Access::read, "-n|-c|--lines|--bytes"},
    {"cut|paste", Access::read, "-d|-f|-c|-b|--delimiter|--fields"},
    {"nl|od|xxd|hexdump|fold|base64|base32|column|expand|unexpand|fmt|join", Access::read},
    {"sort", Access::read, "-k|-t|-o|--key|--field-separator|--output"},
    {"diff|colordiff|sdiff", Access::read, "-x|-I|-U|--exclude", "-r|--recursive", "", "", "-q"},
    {"grep|egrep|fgrep|zgrep", Access::read, grep_options, "-r|-R|--recursive",
     "-e|-f|--regexp|--file", "", no_lines},
    {"rg|ag|ack", Access::read, ripgrep_options, always, "-e|-f|--regexp|--file|--files", "",
     no_lines},
    {"sed|gsed", Access::read, "-e|-f|--expression|--file", "", "-e|-f|--expression|--file",
     "-i|--in-place"},
    {"awk|gawk|mawk|nawk", Access::read, "-F|-v|-f|-i", "", "-f", "-i"},
    {"jq|yq", Access::read, "-f|--arg|--argjson|--indent", "", "-f", "-i|--inplace"},

    {"ls|stat|file|wc|realpath|readlink|test|cd|pushd|cksum|*sum", Access::inspect, "", "-R"},
    {"tree|du", Access::inspect, "", always},

    {"touch|mkdir|mkfifo", Access::create, "-d|-t|-r|-m|--mode|--date"},
    {"tee|sponge|dos2unix|unix2dos", Access::write},
    {"truncate|shred|fallocate", Access::write, "-s|-n|-l|-r|--size|--iterations"},
    {"rm|unlink|srm", Access::remove, "", "-r|-R|--recursive"},
    {"rimraf|del-cli", Access::remove, "", always},
    {"chmod|chown|chgrp|chattr", Access::change_mode, "", "-R|--recursive"},
    {"setfacl", Access::change_mode, "-m|-x|--modify", "-R|--recursive"},
});

/// Any walk of a folder reads the `.env` in it, but only some are likely to show its lines.
bool looks_for_secrets(const Command& command, const Arguments& args) {
  const bool reads_hidden = command.program != "rg" || args.has("-u|-.|--hidden");
  return reads_hidden && !args.has("-g|-t|--include|--exclude|--glob|--type") &&
         speaks_of_secrets(
             args.value("-e|--regexp").value_or(Word{std::string{args.operand(0)}}).text);
}

void add_env_files(std::span<const Word> folders, Behaviour& behaviour) {
  for (const Word& folder :
       folders.empty() ? Words{{"."}} : Words{folders.begin(), folders.end()}) {
    behaviour.add(Access::read, folder.text + "/.env" + mark::star);
    behaviour.files.back().is_guess = true;
  }
}

void add_option_files(const FileProgram& program, const Command& command, const Arguments& args,
                      Behaviour& behaviour) {
  if (!program.script.empty()) {
    for (const Word& file : args.values("-f|--file")) behaviour.add(Access::read, file.text);
  }
  if (command.program == "sort") {
    for (const Word& file : args.values("-o|--output")) behaviour.add(Access::write, file.text);
  }
}

void add_operands(const FileProgram& program, const Command& command, Behaviour& behaviour) {
  const Arguments args{command.args, program.valued};
  Access access = program.access;
  if (args.has_exactly(program.silent)) access = Access::inspect;
  if (args.has(program.in_place)) access = Access::write;
  const bool recursive = program.recursive == always || args.has(program.recursive);

  std::span<const Word> operands = args.operands();
  const bool starts_with_mode =
      access == Access::change_mode && operands.size() > 1 && !operands[0].text.starts_with('/');
  if (!operands.empty() &&
      (starts_with_mode || (!program.script.empty() && !args.has(program.script))))
    operands = operands.subspan(1);
  for (const Word& operand : operands) {
    if (operand.text != "-") behaviour.add(access, operand.text, recursive);
  }
  if (operands.empty() && access <= Access::read && (recursive || command.program == "ls"))
    behaviour.add(access, ".", recursive);

  if (recursive && access == Access::read && looks_for_secrets(command, args))
    add_env_files(operands, behaviour);
  add_option_files(program, command, args, behaviour);
}

}  // namespace

void add_file_uses(const Command& command, Behaviour& behaviour) {
  if (one_of(command.program, "echo|printf")) {
    for (const Word& word : command.args) {
      if (holds_any(word.text, mark::wildcards)) behaviour.add(Access::inspect, word.text);
    }
  }
  for (const FileProgram& program : file_programs) {
    if (one_of(command.program, program.programs)) return add_operands(program, command, behaviour);
  }
}

}  // namespace tenter::shell
