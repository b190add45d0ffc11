#include <algorithm>

#include <boost/algorithm/string/case_conv.hpp>

#include "risk/risk_rule.hpp"

namespace tenter::risk {
namespace {

/// Names that many unrelated processes go by.
constexpr std::string_view common_names =
    "node|nodejs|npm|npx|yarn|pnpm|bun|deno|python|python2|python3|python3.*|ruby|java|php|php-fpm|"
    "perl|dotnet|go|cargo|beam|beam.smp|erl|sh|bash|zsh|fish|ssh|sshd|ssh-agent|tmux|screen|docker|"
    "dockerd|containerd|postgres|postgresql|mysql|mysqld|mongo|mongod|redis|redis-server|nginx|"
    "apache2|httpd|chrome|chromium|firefox|electron|code|vim|nvim|emacs|systemd|xorg|server|test|"
    "dev|app|main";

bool is_broad_pattern(std::string_view pattern) {
  for (const Word& choice :
       shell::split({boost::algorithm::to_lower_copy(shell::as_written(pattern))}, "|")) {
    std::string name = choice.text;
    std::erase_if(name, [](char c) { return shell::holds("[]()^$*\\", c); });
    if (name.ends_with('.')) name.pop_back();
    if (name.size() <= 2 || one_of(name, common_names))
      return !shell::holds(name, shell::mark::anything);
  }
  return pattern.empty();
}

/// For `pkill`, `pgrep` and `pidof`.
bool selects_broadly(const Command& command) {
  // A signal's name is no cluster of options.
  Words words = command.args;
  std::erase_if(words, [](const Word& word) {
    return one_of(word.text, "-SIG*|-KILL|-TERM|-HUP|-INT|-STOP|-QUIT|-USR*");
  });
  const Arguments args{words, "-u|-U|-g|-G|-P|-s|-t|-F|--signal|--parent|--pidfile|--euid|--uid"};
  return !args.has_exactly("-P|-F|-g|-s|-n|-o|-0|--parent|--pidfile|--newest|--oldest") &&
         is_broad_pattern(args.operand(0));
}

bool lists_broadly(const std::vector<const Command*>& pipeline) {
  bool is_narrowed = false;
  for (const Command* command : pipeline) {
    const Arguments args{command->args};
    if (one_of(command->program, "pgrep|pidof")) return !is_narrowed && selects_broadly(*command);
    if (command->program == "lsof")
      return !is_narrowed && !one_of(joined(command->args).text, "*:*|*/*");
    if (one_of(command->program, "ps|docker|podman"))
      return !is_narrowed && !args.has_exactly("-p|--pid|--ppid|--filter") &&
             !has_shape(*command, "docker|podman -f");
    if (one_of(command->program, "grep|egrep|rg") && !args.has("-v"))
      is_narrowed |= !is_broad_pattern(args.operand(0));
  }
  return false;
}

bool kills_broadly(const Command& command, const CallFacts& facts) {
  if (command.args.empty()) return false;
  if (command.program == "pkill") return selects_broadly(command);
  if (command.program != "kill" && !has_shape(command, "docker|podman kill|stop")) return false;
  if (one_of(command.args[0].text, "-0|-l|-L")) return false;
  const Word& target = command.args.back();
  return target.text == "1" || (command.args.size() > 1 && target.text == "-1") ||
         lists_broadly(facts.upstream(target.source));
}

}  // namespace

RiskRules process_rules() {
  return {{
      .name = "broad-kill",
      .harm = "end processes that are not the agent's own",
      .safer_way = "Kill the one process, by the id that $! gave or by its port.",
      .shapes = {"killall ... * !-0|-l|--list", "killall -u|--user",
                 "killall5|reboot|poweroff|halt", "shutdown !-c|-k", "init|telinit 0|1|6",
                 "systemctl reboot|poweroff|halt|isolate|rescue",
                 "systemctl stop|kill|mask ssh|sshd|docker|networking|NetworkManager",
                 "loginctl kill-user|terminate-user", "fuser -k|--kill -m|--mount",
                 "tmux kill-server !-L|-S", "pm2 kill", "pm2 delete|stop all"},
      .by_command = kills_broadly,
  }};
}

}  // namespace tenter::risk
