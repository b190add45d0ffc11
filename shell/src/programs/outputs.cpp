#include "programs/outputs.hpp"

#include <algorithm>
#include <utility>

#include <tenter/shell/arguments.hpp>
#include <tenter/shell/paths.hpp>

#include "programs/find.hpp"
#include "words/lexing.hpp"

namespace tenter::shell {
namespace {

constexpr std::size_t max_printed_bytes = std::size_t{1} << 20U;

std::string some_name() {
  return {mark::some_name, '\n'};
}

std::string anything() {
  return {mark::anything, '\n'};
}

std::string echo(std::span<const Word> words) {
  std::string options;
  for (; !words.empty() && one_of(words[0].text, "-n|-e|-E|-ne|-en"); words = words.subspan(1))
    options += words[0].text;
  const std::string text = joined(words).text;
  return (holds(options, 'e') ? unescaped(text) : text) + (holds(options, 'n') ? "" : "\n");
}

std::string printf(std::span<const Word> words) {
  if (!words.empty() && words[0].text == "--") words = words.subspan(1);
  if (words.empty()) return {};
  const std::string format = unescaped(words[0].text);
  std::string text;
  std::size_t next = 1;
  for (std::size_t before = 0; std::exchange(before, next) != next;) {
    for (std::size_t i = 0; i < format.size(); ++i) {
      const bool is_directive = format[i] == '%';
      if (is_directive) ++i;
      if (!is_directive || format[i] == '%') {
        text += format[i];
      } else if (!holds("sd", format[i]) || text.size() > max_printed_bytes) {
        return anything();
      } else if (next < words.size()) {
        text += words[next++].text;
      }
    }
    if (next == words.size()) break;
  }
  return text;
}

std::string temporary_name(const Command& command) {
  const Arguments args{command.args, "-p|--suffix"};
  std::string name{args.operands().empty() ? "tmp." : args.operand(0)};
  name.erase(name.find_last_not_of('X') + 1);
  if (const auto folder = args.value("-p|--tmpdir")) return folder->text + '/' + name + some_name();
  const bool in_temp = args.operands().empty() || args.has("-t|--tmpdir");
  return (in_temp ? "/tmp/" : "") + name + some_name();
}

std::string listing(const Command& command) {
  const Arguments args{command.args};
  if (args.has("-l")) return anything();
  if (args.operands().empty()) return {mark::star, '\n'};
  const bool names_itself = args.has("-d") || holds_any(args.operand(0), mark::wildcards);
  return names_itself ? joined(args.operands(), "\n").text + '\n' : some_name();
}

/// The root of the working tree that the command runs in; empty if that cannot be told.
std::string working_tree_of(const Command& command, const Surroundings& surroundings) {
  const std::string& root = surroundings.root.native();
  if (!is_within(command.directory, root)) return {};
  if (!surroundings.use_disk || surroundings.fenced) return root;
  for (std::filesystem::path at = command.directory; at.has_relative_path();
       at = at.parent_path()) {
    if (std::error_code hidden; exists(at / ".git", hidden)) return at;
  }
  return root;
}

std::string from_git(const Command& command, const Surroundings& surroundings) {
  const Arguments args{command.args};
  const bool wants_tree = args.fit("rev-parse --show-toplevel");
  if (wants_tree || args.fit("rev-parse --*git*dir")) {
    const std::string tree = working_tree_of(command, surroundings);
    if (!tree.empty()) return tree + (wants_tree ? "\n" : "/.git\n");
    if (!wants_tree) return ".git\n";
  }
  if (args.fit("ls-files $ !-i|--ignored|-d|--deleted")) return {mark::star, '\n'};
  // A commit's id is neither an option nor a file, and this word stands for any.
  if (args.fit("merge-base") || args.fit("rev-parse HEAD* $")) return "COMMIT\n";
  if (args.fit("ls-files|describe") || args.fit("rev-parse ... *") || args.fit("diff --name-only"))
    return some_name();
  return anything();
}

/// A filter passes on some of its input's lines.
std::string filtered(const Command& command) {
  const bool is_grep = one_of(command.program, "*grep|rg");
  const Arguments args{command.args, is_grep ? "-m|-A|-B|-C" : "-n|-k|-t"};
  if (is_grep && args.has("-l|--files|--files-with*")) {
    const std::string folder{args.operands().size() > 1 ? args.operand(1) : "."};
    return folder + '/' + some_name();
  }
  const bool reads_files = command.program != "tee" && args.operands().size() > (is_grep ? 1 : 0) &&
                           (args.operand(0) != "-" || args.operands().size() > 1);
  std::string text = command.input.text;
  if (reads_files || text.empty()) return anything();
  if (one_of(command.program, "cat|tee") && !args.has_options()) return text;
  if (is_grep && !args.has("-v|--invert-match"))
    std::ranges::replace(text, mark::star, mark::some_name);
  // Which lines remain is not known, so no one may count on all of them.
  return text.substr(0, text.find_last_not_of('\n') + 1) +
         (holds_any(text, mark::all) ? "\n" : "\n" + some_name());
}

std::string path_function(const Command& command) {
  const Arguments args{command.args};
  const std::string_view path = args.operand(0);
  if (args.operands().size() != 1 || holds(path, mark::anything)) return anything();
  if (command.program == "basename") return std::string{base_name(path)} + '\n';
  if (command.program != "dirname") return absolute_path(command.directory, path) + '\n';
  if (!holds(path, '/')) return ".\n";
  return std::string{path.substr(0, std::max<std::size_t>(path.rfind(base_name(path)), 2) - 1)} +
         '\n';
}

}  // namespace

std::string output_of(const Command& command, const Surroundings& surroundings) {
  const std::string& program = command.program;
  if (one_of(program, ":|cd|export|false|local|mkdir|read|set|sleep|test|true")) return {};
  if (program == "echo") return echo(command.args);
  if (program == "printf") return printf(command.args);
  if (program == "pwd") return command.directory + '\n';
  if (program == "mktemp") return temporary_name(command);
  if (program == "ls") return listing(command);
  if (program == "git") return from_git(command, surroundings);
  if (one_of(program, "find|fd|fdfind")) return joined(found_by(command), "\n").text + '\n';
  if (one_of(program, "cat|tee|sort|uniq|head|tail|grep|egrep|rg")) return filtered(command);
  if (one_of(program, "basename|dirname|realpath|readlink")) return path_function(command);
  if (one_of(program, "date|hostname|id|nproc|seq|uname|uuidgen|whoami")) return some_name();
  return anything();
}

}  // namespace tenter::shell
