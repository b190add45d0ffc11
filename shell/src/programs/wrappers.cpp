#include <algorithm>
#include <array>

#include <tenter/io/environment.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/shell/arguments.hpp>
#include <tenter/shell/paths.hpp>

#include "programs/behaviour.hpp"

namespace tenter::shell {
namespace {

enum class Way {
  /// Adds nothing that a rule would have to allow.
  transparent,
  /// The same, and the command may be a builtin.
  keyword,
  /// Brings rights, an environment or a package of its own.
  plain,
  /// The command follows `--`.
  after_dashes,
  /// Hands its words to a shell.
  joining,
  remote,
  remote_after_dashes,
  remote_joining,
  container,
};

/// A program that runs its operands as a command.
struct Wrapper {
  std::string_view programs;
  Way way = Way::plain;
  std::string_view valued;
  std::string_view subcommands;
  /// The operands that come before the command.
  std::size_t skipped = 0;
  /// Its options that name the folder to start in, and that take shell code.
  std::string_view directory;
  std::string_view code;

  [[nodiscard]] bool needs_dashes() const {
    return way == Way::after_dashes || way == Way::remote_after_dashes;
  }
};

constexpr std::string_view engines = "docker|podman|nerdctl";
constexpr std::string_view engine_options =
    "-H|-a|-c|-e|-f|-h|-l|-m|-p|-u|-v|-w|--add-host|--cap-add|--cap-drop|--context|--cpus|--device|"
    "--entrypoint|--env|--env-file|--file|--gpus|--host|--hostname|--index|--label|--link|--memory|"
    "--mount|--name|--net|--network|--pid|--platform|--profile|--project-*|--publish|--pull|"
    "--restart|--security-opt|--shm-size|--tmpfs|--user|--volume|--volumes-from|--workdir";
constexpr std::string_view package_options =
    "-C|-F|-p|--cwd|--dir|--filter|--package|--prefix|--workspace";
constexpr std::string_view python_options =
    "-n|-p|--directory|--env-file|--extra|--from|--group|--name|--package|--prefix|--project|"
    "--python|--spec|--with";

constexpr auto wrappers = std::to_array<Wrapper>({
    {"command|builtin|exec|noglob|time", Way::keyword, "-a|-f"},
    // The grammar takes these for programs when they follow `time`, `coproc` or `!`.
    {"{|!|coproc|do|then|else|elif|if|while|until", Way::plain},
    {"nohup|nice|stdbuf", Way::transparent, "-n|-i|-o|-e|--adjustment"},
    {"timeout|gtimeout", Way::transparent, "-s|-k|--signal|--kill-after", "", 1},
    {"env", Way::transparent, "-a|-u|-C|-S|--unset|--chdir|--split-string", "", 0, "-C|--chdir",
     "-S|--split-string"},
    {"sudo|doas|pkexec|run0", Way::plain, "-u|-g|-h|-p|-C|-D|-R|-T|-U|--user|--group|--chdir", "",
     0, "-D|--chdir"},
    {"su|runuser|script", Way::after_dashes, "-c|-s|-u|-g|--command", "", 0, "", "-c|--command"},
    {"flock", Way::plain, "-w|-E|-c|--timeout|--command", "", 1, "", "-c|--command"},
    {"setsid|chronic|unbuffer|caffeinate|busybox|fakeroot|cross-env|shx|sail|winpty|nocorrect"},
    {"ionice|strace|ltrace|xvfb-run|valgrind|systemd-run|sshpass", Way::plain,
     "-c|-n|-e|-o|-p|-s|-u"},
    {"taskset|chrt|chroot|gosu|su-exec", Way::plain, "", "", 1},
    {"watch|cross-env-shell", Way::joining, "-n|--interval"},
    {"tmux", Way::joining, "-c|-L|-n|-S|-s|-t|-x|-y", "new|new-session|new-window"},

    {"npx|pnpx|bunx", Way::plain, "-p|-c|--package|--call", "", 0, "", "-c|--call"},
    {"npm|pnpm|yarn|bun", Way::plain, package_options, "exec|x|dlx"},
    {"yarn", Way::plain, package_options, "workspace", 1},
    {"uvx", Way::plain, python_options},
    {"uv|poetry|pipenv|pdm|hatch|rye|pipx|conda|mamba|pixi", Way::plain, python_options, "run"},
    {"bundle|composer|rbenv|pyenv|asdf|ddev", Way::plain, "", "exec"},
    {"direnv", Way::plain, "", "exec", 1},
    {"dotenv|env-cmd", Way::plain, "-e|-f|-v|-c"},
    {"railway|foreman|honcho", Way::plain, "-e|-s|--environment|--service", "run"},
    {"aws-vault|chamber|doppler|dotenvx|infisical|mise|op|sops", Way::after_dashes},
    {"nix-shell", Way::after_dashes, "--run|--command", "", 0, "", "--run|--command"},

    {"ssh", Way::remote_joining, "-b|-c|-D|-E|-e|-F|-I|-i|-J|-L|-l|-m|-O|-o|-p|-Q|-R|-S|-W|-w", "",
     1},
    {"vagrant|gcloud", Way::remote_after_dashes, "-c|--command", "", 0, "", "-c|--command"},
    {"fly|flyctl", Way::remote_after_dashes, "-C|--command", "", 0, "", "-C|--command"},
    {"heroku", Way::remote_joining, "-a|-r|-e|-s|--app|--remote", "run|run:detached"},
    {"kubectl|oc", Way::remote_after_dashes},
    {engines, Way::remote, engine_options, "exec", 1, "-w|--workdir"},
    {engines, Way::remote, engine_options, "compose|container exec", 1, "-w|--workdir"},
    {engines, Way::remote, engine_options, "compose run", 1, "-w|--workdir"},
    {"docker-compose|podman-compose", Way::remote, engine_options, "exec|run", 1, "-w|--workdir"},
    {engines, Way::container, engine_options, "run", 1, "-w|--workdir"},
});

/// These also run a package's program by its name alone: `yarn prisma migrate`.
constexpr Wrapper package_binary{"yarn|pnpm|bun", Way::plain, package_options};
constexpr std::string_view package_subcommands =
    "add|build|ci|i|init|install|link|ls|patch|remove|rm|run|start|test|unlink|up|update";

std::vector<Mount> mounts_of(const Command& command, const Arguments& options) {
  std::vector<Mount> mounts;
  for (const Word& volume : options.values("-v|--volume")) {
    const Words sides = split(volume, ":");
    if (sides.size() < 2) continue;
    const std::string& source = sides[0].text;
    const bool is_named = !holds(source, '/') && !source.starts_with('.');
    mounts.push_back(
        {absolute_path(is_named ? "/var/lib/docker/volumes" : command.directory, source),
         absolute_path("/", sides[1].text)});
  }
  return mounts;
}

Launch launch_of(const Wrapper& wrapper, const Command& command, const Arguments& options) {
  Launch launch{.in_this_shell = wrapper.way == Way::keyword, .remote = wrapper.way >= Way::remote};
  if (wrapper.way == Way::remote_joining) launch.directory = home_folder();
  if (wrapper.way == Way::container) {
    launch.mounts = mounts_of(command, options);
    launch.directory = "/";
  }
  if (const auto folder = options.value(wrapper.directory)) launch.directory = folder->text;

  std::span<const Word> rest = options.operands();
  const std::size_t first =
      wrapper.needs_dashes() ? options.dashes().value_or(rest.size()) : wrapper.skipped;
  rest = rest.subspan(std::min(first, rest.size()));
  if (!rest.empty() && one_of(rest[0].text, "--|-")) rest = rest.subspan(1);

  if (const auto code = options.value(wrapper.code)) {
    launch.code = {code->text + ' ' + joined(rest).text, code->source};
  } else if (rest.size() > 1 && one_of(rest[0].text, wrapper.code)) {
    launch.code = rest[1];
  } else if (wrapper.way == Way::joining || wrapper.way == Way::remote_joining) {
    launch.code = rest.empty() ? Word{"sh"} : joined(rest);
  } else {
    launch.command.assign(rest.begin(), rest.end());
  }
  return launch;
}

/// Returns whether the command has the wrapper's subcommands.
bool follow(const Wrapper& wrapper, Command& command, Behaviour& behaviour) {
  Words rest = command.args;
  for (std::string_view wanted = wrapper.subcommands; !wanted.empty();) {
    Words operands = Arguments{rest, wrapper.valued, Arguments::Order::options_first}.operands();
    if (operands.empty() || !one_of(operands[0].text, take_field(wanted, " "))) return false;
    rest.assign(operands.begin() + 1, operands.end());
  }

  const Arguments options{
      rest, wrapper.valued,
      wrapper.needs_dashes() ? Arguments::Order::mixed : Arguments::Order::options_first};
  if (command.program == "command" && options.has("-v|-V")) return true;

  Launch launch = launch_of(wrapper, command, options);
  if (launch.command.empty() && launch.code.text.empty()) return true;
  command.transparent = wrapper.way <= Way::keyword && !command.altered &&
                        !options.has_bare_long_option() &&
                        !(command.program == "time" && options.has("-o|--output"));
  behaviour.launches.push_back(std::move(launch));
  return true;
}

}  // namespace

void follow_wrapper(Command& command, Behaviour& behaviour) {
  for (const Wrapper& wrapper : wrappers) {
    if (one_of(command.program, wrapper.programs) && follow(wrapper, command, behaviour)) return;
  }
  if (one_of(command.program, package_binary.programs) &&
      !one_of(Arguments{command.args, package_options}.operand(0), package_subcommands))
    follow(package_binary, command, behaviour);
}

void follow_rtk(const Command& command, Behaviour& behaviour) {
  if (command.program != "rtk") return;
  Words words = Arguments{command.args, {}, Arguments::Order::options_first}.operands();
  if (words.empty()) return;
  if (!one_of(words[0].text, "proxy|run|err|test|summary")) {
    // Any other word is the program whose output it shortens.
    if (one_of(words[0].text, "read|smart|json|log")) words[0].text = "cat";
    behaviour.launches.push_back({.command = std::move(words)});
    return;
  }
  const Arguments options{std::span{words}.subspan(1), "-c|--command|--shell",
                          Arguments::Order::options_first};
  const Words& operands = options.operands();
  if (const auto code = options.value("-c|--command"))
    behaviour.launches.push_back({.code = *code});
  // Some versions run these words as they are, and others join them for a shell.
  if (operands.size() > 1) behaviour.launches.push_back({.command = operands});
  const Word code = joined(operands);
  const bool reads_otherwise = words[0].text != "proxy" && (holds_any(code.text, ";&|<>$`*\n") ||
                                                            holds(options.operand(0), ' '));
  if (operands.size() == 1 || reads_otherwise)
    behaviour.launches.push_back({.code = code, .may_be_no_code = true});
}

void follow_xargs(Command& command, Behaviour& behaviour) {
  if (!one_of(command.program, "xargs|parallel")) return;
  const Arguments options{
      command.args,
      "-I|-n|-P|-L|-s|-d|-a|-E|-j|--max-args|--max-procs|--delimiter|--arg-file|--jobs",
      Arguments::Order::options_first};
  Words words = options.operands();
  Word input = command.input;
  if (const auto file = options.value("-a|--arg-file")) {
    behaviour.add(Access::read, file->text);
    input = Word::unknown();
  }
  const auto listed = std::ranges::find(words, ":::", &Word::text);
  if (listed != words.end()) input = joined({listed + 1, words.end()}, "\n");
  words.erase(listed, words.end());
  if (words.empty()) words = {{"echo"}};
  if (command.program == "parallel") words = {{"sh"}, {"-c"}, joined(words)};
  if (command.program == "parallel" && !holds(words[2].text, "{}")) words[2].text += " {}";

  command.transparent =
      command.program == "xargs" && !command.altered && !options.has_bare_long_option();
  // Quotes and backslashes in the input would make other words of it.
  if (holds_any(input.text, "'\"\\") || options.has("-d|--delimiter"))
    input.text += {'\n', mark::anything};
  std::optional<Word> placeholder = options.value("-I|--replace");
  if (!placeholder && (options.has("-i|--replace") || command.program == "parallel"))
    placeholder = {"{}"};
  const auto is_placed = [&](const Word& word) { return holds(word.text, placeholder->text); };
  if (!placeholder || placeholder->text.empty() || std::ranges::none_of(words, is_placed)) {
    std::ranges::move(split(input), std::back_inserter(words));
    behaviour.launches.push_back({.command = std::move(words), .implied = false, .input = Word{}});
    return;
  }
  behaviour.launch_for_each(split(input, "\n"), words, placeholder->text);
}

std::string outside_container(std::string_view path, std::span<const Mount> mounts) {
  for (const Mount& mount : mounts) {
    if (is_within(path, mount.inside))
      return mount.outside + std::string{path.substr(mount.inside.size())};
  }
  return {};
}

}  // namespace tenter::shell
