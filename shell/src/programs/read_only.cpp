#include "programs/read_only.hpp"

#include <algorithm>
#include <array>

#include <re2/re2.h>

#include <tenter/shell/arguments.hpp>

namespace tenter::shell {
namespace {

struct ReadingProgram {
  std::string_view names;
  /// The options that make it write, run something, follow symlinks or open files of its own.
  std::string_view forbidden;
  std::size_t max_operands = SIZE_MAX;
};

constexpr auto readers = std::to_array<ReadingProgram>({
    {"cat|tac|nl|rev|head|tail|cut|paste|column|comm|cmp|fold|od|base64|stat|tr|seq"},
    {"hexdump|strings|base32|expand|unexpand|fmt|join|zcat"},
    {"iconv", "-o|--output"},
    {"df|free|uptime|locale|whereis|expr|arch"},
    {"hostname", "-F|--file", 0},
    {"cd|pwd|basename|dirname|realpath|readlink|which|type|id|uname|whoami|nproc|sleep"},
    {"ls", "-L|--dereference"},
    {"cksum|md5sum|b2sum|shasum|sha1sum|sha256sum|sha512sum", "-c|--check"},
    {"wc|du", "-L|-X|--dereference|--files0-from|--exclude-from"},
    {"grep|egrep|fgrep", "-R|-d|--dereference-recursive|--directories|--exclude-from"},
    {"rg", "-L|-z|--follow|--pre|--search-zip|--ignore-file|--hostname-bin"},
    {"diff", "-r|-l|-X|--recursive|--paginate|--from-file|--to-file|--exclude-from"},
    {"sort",
     "-o|-T|--output|--compress-program|--files0-from|--random-source|--temporary-directory"},
    {"uniq|xxd", "", 1},
    {"file", "-C|-f|-m|-z|--compile|--files-from|--magic-file|--uncompress"},
    {"tree", "-o|-l|-R|--fromfile|--gitfile|--infofile|--hintro|--houtro"},
    {"test", "-v|-R"},
    {"jq", "-L|--library-path|--run-tests|-f|--from-file"},
});

constexpr auto git_readers = std::to_array<ReadingProgram>({
    {"status|rev-parse|merge-base|describe|show-ref|check-ignore|count-objects|ls-tree|version"},
    {"show-branch|name-rev|cherry|check-attr"},
    {"symbolic-ref", "-d|--delete", 1},
    {"diff|diff-tree|diff-files|diff-index|show|log|shortlog|rev-list|cat-file|for-each-ref",
     "-O|--output|--ext-diff|--no-index|--show-signature|--filters"},
    {"blame", "-S|--contents|--ignore-revs-file|--output"},
    {"grep", "-O|-f|--open-files-in-pager|--no-index|--no-exclude-standard"},
    {"ls-files", "-X|--exclude-from"},
    {"remote", "", 0},
});

bool is_listed(std::span<const ReadingProgram> table, std::string_view name,
               const Arguments& args) {
  return std::ranges::any_of(table, [&](const ReadingProgram& reader) {
    return one_of(name, reader.names) && !args.has(reader.forbidden) &&
           args.operands().size() <= reader.max_operands;
  });
}

bool all_are(std::span<const Word> words, std::string_view choices) {
  return std::ranges::all_of(words, [&](const Word& word) { return one_of(word.text, choices); });
}

bool git_only_reads(const Words& words) {
  if (words.empty()) return true;
  const std::string& subcommand = words[0].text;
  const auto rest = std::span{words}.subspan(1);
  const Arguments args{rest, "-S|-G"};
  if (args.fit("get-url") && subcommand == "remote") return true;
  if (subcommand == "reflog") return args.operands().empty() && !args.has("--output");
  if (subcommand == "config") {
    const std::size_t keys = args.operands().size() - (args.operand(0) == "get" ? 1 : 0);
    return keys == 1 && holds(rest.back().text, '.') &&
           all_are(rest.first(rest.size() - 1), "get|--get|--get-all|--get-regexp|--local|--bool");
  }
  if (subcommand == "stash" && args.operand(0) == "show")
    return all_are(rest, "show|-p|-u|--patch|--stat|--name-*|--include-untracked|stash@*|0|1|2");
  if (subcommand == "submodule") return rest.size() == 1 && rest[0].text == "status";
  if (one_of(subcommand, "branch|tag") && rest.size() == 2 && one_of(rest[0].text, "-l|--list"))
    return !rest[1].text.starts_with('-');
  if (subcommand == "branch" && rest.size() == 2 && one_of(rest[0].text, "--contains|--merged"))
    return true;
  if (one_of(subcommand, "branch|tag"))
    return all_are(rest, "-a|-r|-v|-vv|-l|--all|--list|--remotes|--show-current|--merged|--sort=*");
  if (one_of(subcommand, "stash|worktree")) return rest.size() == 1 && rest[0].text == "list";
  return is_listed(git_readers, subcommand, subcommand == "blame" ? Arguments{rest} : args);
}

/// Printing, deleting and substituting, with no flag that writes a file or runs a command.
bool sed_only_prints(const Words& words) {
  static const RE2 harmless{
      R"((\s*((\d+|\$|/([^/\\\[]|\\.)*/)(,(\+?\d+|\$|/([^/\\\[]|\\.)*/))?)?\s*!?)"
      R"(([pdq=]|s\|[^|\\\[]*\|[^|\\]*\|[gpiI\d]*|s/([^/\\\[]|\\.|\[[^/\]\\]+\])*/([^/\\]|\\.)*/[gpiI\d]*)\s*(;|$))+)"};
  const Arguments args{words, "-e|--expression"};
  Words scripts = args.values("-e|--expression");
  if (scripts.empty()) scripts.push_back({std::string{args.operand(0)}});
  const bool abbreviates = args.has("--expression") && !args.has_exactly("--expression");
  return !abbreviates && !args.has("-i|-f|--in-place|--file") &&
         std::ranges::all_of(
             scripts, [](const Word& script) { return RE2::FullMatch(script.text, harmless); });
}

bool awk_only_prints(const Words& words) {
  static const RE2 reaches_out{R"((?s)system|getline|ARG[CV]|SYMTAB|[|@]|print.*>)"};
  const Arguments args{words, "-F|-v"};
  const auto is_known = [](const Word& word) {
    return !word.text.starts_with('-') || one_of(word.text, "-F*|-v*");
  };
  return std::ranges::all_of(words, is_known) &&
         !RE2::PartialMatch(as_written(args.operand(0)), reaches_out);
}

/// Not Yarn or pnpm, which run whatever release of themselves a project names.
bool shows_version(std::string_view program, const Words& words) {
  if (words.size() != 1) return false;
  if (program == "go") return words[0].text == "version";
  return one_of(words[0].text,
                one_of(program, "node|npm") ? "--version|-v" : "--version|-version") &&
         one_of(
             program,
             "node|npm|python|python3*|pip|pip3|uv|cargo|rustc|gcc|g++|cc|clang|clang++|make|cmake|"
             "ninja|java|javac|ruby|perl|php|bash") &&
         (words[0].text != "-version" || one_of(program, "java|javac"));
}

}  // namespace

bool is_read_only(const Command& command) {
  const std::string& program = command.program;
  const Words& words = command.args;
  if (one_of(program, ":|echo|true|false|exit")) return true;
  if (program == "printf")
    return !words.empty() && !one_of(words[0].text, "-*") && !holds_any(words[0].text, mark::all);
  // What is not known could be any option.
  if (holds_any(joined(words).text, mark::unknowns)) return false;

  const Arguments args{words};
  if (shows_version(program, words)) return true;
  if (program == "git") return git_only_reads(words);
  if (program == "sed") return sed_only_prints(words);
  if (one_of(program, "awk|gawk|mawk")) return awk_only_prints(words);
  if (program == "find")
    return !args.has_exactly("-L|-follow|-delete|-files0-from|-fprint*|-fls|-ok*");
  if (program == "command") return args.has("-v|-V");
  if (program == "date") return all_are(words, "+*|-u|-I*|-R");
  if (program == "set") return all_are(words, "-e|-u|-x|-eu|-ex|-eux|-o|-eo|-euo|-euxo|pipefail");
  if (program == "jq" && one_of(args.operand(0), "*import*|*include*")) return false;
  if (program == "cd" && (words.empty() || words[0].text == "-")) return false;
  if (program == "export")
    return !words.empty() && std::ranges::all_of(words, is_harmless_variable, &Word::text);
  return is_listed(readers, program, args);
}

}  // namespace tenter::shell
