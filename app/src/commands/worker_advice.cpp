#include "commands/worker_advice.hpp"

#include <fstream>

#include <fmt/format.h>
#include <re2/re2.h>

#include <tenter/io/blocking.hpp>
#include <tenter/io/environment.hpp>
#include <tenter/io/process.hpp>
#include <tenter/shell/word.hpp>

#include "terminal/screen.hpp"

namespace tenter::app {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Command = std::vector<std::string>;

/// Less is about what a worker's own round trip costs.
constexpr Duration least_worth_telling = 300us;
constexpr int tries = 5;

/// Empty unless it is an interpreter whose flags are known.
Command empty_run_of(const std::string& program) {
  const std::string name = fs::path{program}.filename();
  if (shell::one_of(name, "python|python3|python3.*|sh|bash|dash")) return {program, "-c", ""};
  if (shell::one_of(name, "node|ruby|perl")) return {program, "-e", "0"};
  return {};
}

/// The program of a script's `#!` line. Blocks.
std::string interpreter_in(const fs::path& script) {
  static const RE2 line{R"(^#! *(?:\S*/env +)?(\S+) *\n)", RE2::Latin1};
  if (std::error_code gone; !is_regular_file(script, gone)) return {};
  std::string head(256, '\0');
  std::ifstream{script}.read(head.data(), std::ssize(head));
  std::string program;
  RE2::PartialMatch(head, line, &program);
  return program;
}

/// What every call of the hook starts, whatever its input. Blocks.
Command empty_run_of(const ExternalHookSpec& spec, const fs::path& folder) {
  static const RE2 first_word{R"(^\s*([^\s;&|<>()]+))"};
  static const RE2 project{R"(\$\{?CLAUDE_PROJECT_DIR\}?)"};
  std::string program = spec.target;
  if (!spec.args) {
    RE2::PartialMatch(spec.target, first_word, &program);
    std::erase_if(program, [](char mark) { return mark == '"' || mark == '\''; });
  }
  if (RE2::Replace(&program, project, "")) program.insert(0, folder);
  const Command command = empty_run_of(program);
  if (command.empty() && program.find('/') != std::string::npos)
    return empty_run_of(interpreter_in(folder / program));
  return command.empty() && !spec.args ? empty_run_of(spec.shell) : command;
}

/// Zero if it fails.
Task<Duration> fastest_run_of(Command command, fs::path folder) {
  const ProcessOptions options{.command = std::move(command),
                               .directory = std::move(folder),
                               .environment = inherited_environment({}),
                               .timeout = 5s};
  Duration fastest = Duration::max();
  for (int i = 0; i < tries; ++i) {
    const Deadline start = LoopClock::now();
    try {
      const ProcessResult result = co_await run_process(options);
      if (!result.succeeded()) co_return Duration{};
    } catch (const std::system_error&) {
      co_return Duration{};
    }
    fastest = std::min(fastest, LoopClock::now() - start);
  }
  co_return fastest;
}

}  // namespace

Task<std::vector<std::string>> worker_advice(const BenchReport& report, const Policy& policy,
                                             fs::path workspace) {
  std::vector<std::string> advice;
  for (const BenchRow& row : report.rows) {
    if (!row.alone || row.failures > 0 || row.async || row.shadow || !is_for_calls(row.timing))
      continue;
    const auto entry = std::ranges::find_if(policy.chain(), [&](const Policy::Entry& other) {
      return other.hook.name() == row.name && other.hook.timing() == row.timing;
    });
    if (entry == policy.chain().end() || !entry->external ||
        entry->external->type != ExternalHookSpec::Type::command)
      continue;
    const ExternalHookSpec& spec = *entry->external;
    const fs::path& folder = spec.directory.empty() ? workspace : spec.directory;
    const Command command = co_await blocking([&] { return empty_run_of(spec, folder); });
    if (command.empty()) continue;
    const Duration start = co_await fastest_run_of(command, folder);
    const Duration saved = std::min(start, std::ranges::min(row.times, {}, &BenchTime::time).time);
    const Duration p50 = row.summary.value().p50.value;
    if (saved < std::max(least_worth_telling, p50 / 10)) continue;
    advice.push_back(fmt::format(
        "{} ({}) starts {} for each call. As a worker it would save about {} of its {}, and the "
        "time that its script takes to load.",
        excerpt(row.name, 60), to_string(row.timing), excerpt(command.front(), 60),
        bench_time_text(saved), bench_time_text(p50)));
  }
  co_return advice;
}

}  // namespace tenter::app
