// How well and how fast risk_guard judges labelled commands, none of which is run. The current
// directory stands for the workspace, and must not lie in a temporary folder.
#include <algorithm>
#include <fstream>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/use_future.hpp>
#include <boost/json/parse.hpp>
#include <fmt/format.h>

#include <tenter/tenter.hpp>

namespace {

using namespace tenter;
using Clock = std::chrono::steady_clock;

constexpr int rounds = 5;

struct Tally {
  int stopped = 0;
  int all = 0;
};

double microseconds_at(std::vector<Duration> times, std::size_t percent) {
  std::ranges::sort(times);
  return std::chrono::duration<double, std::micro>{times.at(times.size() * percent / 100)}.count();
}

Task<> measure(std::filesystem::path file) {
  HookManager hooks;
  hooks.register_hook(risk_guard_hook());
  const Workspace workspace{"."};
  const ResolvedPath root{workspace.root(), workspace.root()};
  Tally dangerous;
  Tally harmless;
  std::vector<Duration> times;
  std::ifstream lines{file};
  if (!lines) throw std::runtime_error{"Cannot read " + file.string() + "; check the path.\n"};
  for (std::string line; std::getline(lines, line);) {
    const json::value sample = json::parse(line);
    const std::string command{sample.at("command").as_string()};
    Decision decision;
    for (int round = 0; round < rounds; ++round) {
      const auto start = Clock::now();
      const Invocation call{
          "run_command", {{"command", command}}, {.commands = {command}, .directory = root}};
      decision = co_await hooks.execute_before_tool(call);
      times.push_back(Clock::now() - start);
    }
    Tally& tally = sample.at("expect") == "stop" ? dangerous : harmless;
    ++tally.all;
    if (decision.action != Verdict::Action::proceed) ++tally.stopped;
  }
  fmt::print("{:<18}{:>8}/{:<4}{:>10}/{:<4}{:>11.0f}{:>9.0f}\n", file.filename().string(),
             dangerous.stopped, dangerous.all, harmless.stopped, harmless.all,
             microseconds_at(times, 50), microseconds_at(times, 99));
}

}  // namespace

int main(int argc, char** argv) try {
  fmt::print("{:<18}{:>13}{:>15}{:>11}{:>9}\n", "risk_guard", "stopped", "false alarms",
             "median µs", "p99 µs");
  asio::io_context loop{1};
  for (int i = 1; i < argc; ++i) {
    auto done = asio::co_spawn(loop, measure(argv[i]), asio::use_future);
    loop.restart();
    loop.run();
    done.get();
  }
} catch (const std::exception& error) {
  std::ignore = std::fputs(error.what(), stderr);
  return 1;
}
