// What a hook in another process costs, beside starting that process and doing nothing else.
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tenter/hooks/external_hooks.hpp>
#include <tenter/hooks/hook_manager.hpp>

#include "../process.hpp"

namespace {

using namespace tenter;
using bench::require;
using Clock = std::chrono::steady_clock;
using Command = std::vector<std::string>;
using Type = ExternalHookSpec::Type;

constexpr std::string_view event = R"({"tool_name":"Bash","tool_input":{"command":"git status"}})"
                                   "\n";

/// The least that any host must do: start it, give it the event, read its answer and wait.
void spawn_bare(Command command) {
  std::array<int, 2> in{};
  std::array<int, 2> out{};
  require(::pipe2(in.data(), O_CLOEXEC) == 0 && ::pipe2(out.data(), O_CLOEXEC) == 0, "no pipe");
  require(::write(in[1], event.data(), event.size()) > 0, "cannot write the event");
  ::close(in[1]);
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, in[0], STDIN_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, out[1], STDOUT_FILENO);
  std::vector<char*> words;
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  pid_t pid = 0;
  require(::posix_spawnp(&pid, words[0], &actions, nullptr, words.data(), environ) == 0,
          "cannot start the program");
  ::posix_spawn_file_actions_destroy(&actions);
  ::close(in[0]);
  ::close(out[1]);
  for (std::array<char, 256> answer; ::read(out[0], answer.data(), answer.size()) > 0;) {
  }
  ::close(out[0]);
  int status = 0;
  require(::waitpid(pid, &status, 0) == pid && status == 0, "the program failed");
}

double median_us(std::vector<Duration> times) {
  std::ranges::sort(times);
  return std::chrono::duration<double, std::micro>{times[times.size() / 2]}.count();
}

struct Costs {
  double hook;
  double bare;
};

/// The two take turns, so that both meet the same machine. A worker has no bare counterpart.
Task<Costs> measure(Type type, Command command, int calls) {
  ExternalHooks external;
  HookManager hooks;
  hooks.register_hook(external.make_hook(
      {.event = "PreToolUse", .type = type, .target = fmt::to_string(fmt::join(command, " "))}));
  std::vector<Duration> hooked;
  std::vector<Duration> bare;
  for (int i = 0; i < calls; ++i) {
    const auto start = Clock::now();
    co_await hooks.execute_before_tool("run_command", {{"command", "git status"}});
    const auto middle = Clock::now();
    if (type == Type::command) spawn_bare(command);
    hooked.push_back(middle - start);
    bare.push_back(Clock::now() - middle);
  }
  const Decision denial =
      co_await hooks.execute_before_tool("run_command", {{"command", "npm install"}});
  require(denial.skipped() == (command.front() == "node"), "the hook gave the wrong verdict");
  require(hooks.stats().front().failures == 0, "the hook failed");
  co_await external.close();
  co_return Costs{median_us(hooked), median_us(bare)};
}

void print_row(std::string_view name, Costs costs) {
  fmt::print("{:<36}{:>10.0f}{:>12.0f}{:>8.2f}\n", name, costs.hook, costs.bare,
             costs.hook / costs.bare);
}

Task<> measure_all(std::string examples) {
  const Command node{"node", examples + "/worker.mjs"};
  const Command script{examples + "/guard.sh"};
  fmt::print("{:<36}{:>10}{:>12}{:>8}\n", "command hook", "hook µs", "spawn µs", "ratio");
  print_row("/bin/true", co_await measure(Type::command, {"/bin/true"}, 501));
  print_row("guard.sh", co_await measure(Type::command, script, 501));
  const Costs spawned = co_await measure(Type::command, node, 21);
  print_row("node worker.mjs", spawned);
  const double worker = (co_await measure(Type::worker, node, 5001)).hook;

  const std::vector<char> ballast(std::size_t{1} << 30U, examples.front());
  print_row("/bin/true, host of 1 GiB", co_await measure(Type::command, {"/bin/true"}, 501));
  print_row("guard.sh, host of 1 GiB", co_await measure(Type::command, script, 501));
  require(std::ranges::count(ballast, examples.front()) == std::ssize(ballast), "no ballast");
  fmt::print("worker.mjs as a worker: {:.0f} µs, 1/{:.0f} of the same hook spawned\n", worker,
             spawned.hook / worker);
}

}  // namespace

int main() {
  return bench::run_main([] {
    asio::io_context loop{1};
    asio::co_spawn(loop, measure_all(TENTER_EXAMPLE_HOOKS), bench::rethrow);
    loop.run();
  });
}
