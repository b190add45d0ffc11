#include "programs/git.hpp"

#include <boost/algorithm/string/case_conv.hpp>

#include <tenter/io/environment.hpp>
#include <tenter/shell/arguments.hpp>
#include <tenter/shell/paths.hpp>

namespace tenter::shell {
namespace {

using Order = Arguments::Order;

constexpr std::string_view config_options = "-f|--file|--type|--default|--blob";

Arguments own_options(const Command& command) {
  return Arguments{std::span{command.words}.subspan(command.assignments + 1),
                   "-C|-c|--git-dir|--work-tree|--namespace|--config-env", Order::options_first};
}

bool names_program(std::string key) {
  boost::algorithm::to_lower(key);
  return one_of(key,
                "alias.*|core.hookspath|core.fsmonitor|*pager*|*editor|*command|*.cmd|*.textconv|"
                "*.external|*.driver|*.program|*helper|*askpass|filter.*|include*");
}

void follow_settings(const Command& command, Behaviour& behaviour) {
  for (const Word& setting : own_options(command).values("-c")) {
    const auto equals = setting.text.find('=');
    const std::string key = setting.text.substr(0, equals);
    if (equals == std::string::npos || !names_program(key)) continue;
    std::string code = setting.text.substr(equals + 1);
    if (code.starts_with('!')) {
      code.erase(0, 1);
    } else if (key.starts_with("alias.") && !command.args.empty()) {
      code.insert(0, "git ").append(" ").append(joined(std::span{command.args}.subspan(1)).text);
    }
    behaviour.launches.push_back(
        {.code = {std::move(code)}, .implied = false, .may_be_no_code = true});
  }
}

bool sets_git_config(std::span<const Word> words) {
  const Arguments args{words, config_options};
  if (args.has("--unset|--unset-all|--rename-section|--remove-section|-e|--edit")) return true;
  if (args.has_exactly("--get*|-l|--list") || one_of(args.operand(0), "get|list")) return false;
  return args.operands().size() > 1 || args.operand(0) == "edit";
}

void follow_config(std::span<const Word> words, Behaviour& behaviour) {
  if (!sets_git_config(words)) return;
  const Arguments args{words, config_options};
  if (const auto file = args.value("-f|--file")) {
    behaviour.add(Access::write, file->text);
  } else if (args.has("--global|--system")) {
    behaviour.add(Access::write,
                  args.has("--system") ? "/etc/gitconfig" : home_folder() + "/.gitconfig");
  } else {
    const std::size_t key = args.operand(0) == "set" ? 1 : 0;
    // Any other key is judged by the real change.
    const bool is_plain_alias =
        args.operand(key).starts_with("alias.") && !args.operand(key + 1).starts_with('!');
    if (names_program(std::string{args.operand(key)}) && !is_plain_alias)
      behaviour.add(Access::write, ".git/config");
  }
}

void follow_reading(std::string_view subcommand, std::span<const Word> words,
                    Behaviour& behaviour) {
  const Arguments args{words,
                       "-S|-G|-e|-L|--grep|--author|--since|--until|--format|--date|--output"};
  const bool shows_content = one_of(subcommand, "log|ls-*")
                                 ? subcommand == "log" && args.has("-p|-u|--patch")
                                 : !args.has_exactly("--stat|--name-*|--quiet");
  std::span<const Word> operands = args.operands();
  if (subcommand == "grep" && !args.has("-e") && !operands.empty()) operands = operands.subspan(1);
  for (const Word& operand : operands) {
    const auto colon = operand.text.starts_with('/') ? std::string::npos : operand.text.find(':');
    const bool is_excluded = one_of(operand.text, ":!*|:^*|:(*");
    if (!is_excluded)
      behaviour.add(shows_content ? Access::read : Access::inspect, operand.text.substr(colon + 1));
  }
  if (one_of(subcommand, "grep|ls-*")) behaviour.add(Access::inspect, ".", true);
  if (const auto file = args.value("--output")) behaviour.add(Access::write, file->text);
}

void follow_commands(std::string_view subcommand, std::span<const Word> words,
                     Behaviour& behaviour) {
  const Arguments args{words, {}, Order::options_first};
  if (one_of(subcommand, "submodule|bisect") && one_of(args.operand(0), "foreach|run")) {
    const auto rest = std::span{args.operands()}.subspan(1);
    behaviour.launches.push_back(
        {.code = joined(Arguments{rest, {}, Order::options_first}.operands()), .implied = false});
  }
  const std::string_view takes_code =
      subcommand == "rebase" ? "-x|--exec" : "--upload-pack|--receive-pack|--extcmd|--*-filter";
  if (!one_of(subcommand, "rebase|fetch|pull|push|ls-remote|difftool|filter-branch")) return;
  for (Word& code : Arguments{words, takes_code}.values(takes_code))
    behaviour.launches.push_back({.code = std::move(code), .implied = false});
}

}  // namespace

void skip_git_options(Command& command) {
  const Arguments options = own_options(command);
  for (const Word& folder : options.values("-C|--work-tree"))
    command.directory = absolute_path(command.directory, folder.text);
  command.altered |= options.has("--git-dir|--work-tree|--config-env|--exec-path|--bare");
  for (const Word& setting : options.values("-c"))
    command.altered |= !one_of(setting.text, "color.*|core.quotePath=*|core.quotepath=*|user.*");
  // `git --help reset` only shows a page.
  command.args = options.has_exactly("-h|--help") ? Words{{"help"}} : options.operands();
}

void follow_git(const Command& command, const IsFolder& is_folder, Behaviour& behaviour) {
  follow_settings(command, behaviour);
  if (command.args.empty()) return;
  const std::string& subcommand = command.args[0].text;
  const auto words = std::span{command.args}.subspan(1);
  const Arguments args{words};
  if (one_of(subcommand, "diff|diff-*|show|log|blame|grep|cat-file|ls-files|ls-tree")) {
    follow_reading(subcommand, words, behaviour);
  } else if (subcommand == "checkout" && args.operands().size() == 1) {
    // The name of a folder is taken for that folder, though a branch of that name would win.
    const std::string name{args.operand(0)};
    if (!holds_any(name, mark::all) && is_folder(name)) behaviour.add(Access::inspect, name);
  } else if (subcommand == "config") {
    follow_config(words, behaviour);
  } else if (one_of(subcommand, "rm|mv") && !args.has_exactly("--cached|-n|--dry-run")) {
    for (const Word& path : args.operands()) {
      const Access moved = &path == &args.operands().back() ? Access::write : Access::move;
      behaviour.add(subcommand == "rm" ? Access::remove : moved, path.text, args.has("-r"));
    }
  } else {
    follow_commands(subcommand, words, behaviour);
  }
}

}  // namespace tenter::shell
