#include <unistd.h>

#include <charconv>
#include <cstring>
#include <fstream>

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <tenter/measure/bench_hooks.hpp>

#include "commands/dry_run.hpp"
#include "commands/policy_commands.hpp"
#include "commands/stored_sessions.hpp"
#include "commands/worker_advice.hpp"
#include "input/json_file.hpp"
#include "program/exit_code.hpp"
#include "terminal/screen.hpp"
#include "terminal/table.hpp"

namespace tenter::app {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr std::size_t max_baseline_bytes = std::size_t{8} << 20U;

double number_in(std::string_view flag, std::string_view text, double least, double most) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error == std::errc{} && end == text.end() && number >= least && number <= most) return number;
  throw UsageError{fmt::format("{} takes a number from {} to {}, and not \"{}\"", flag, least, most,
                               excerpt(text))};
}

/// A long run must not end in a file that cannot be written.
void require_writable(const std::string& file) {
  if (file.empty()) return;
  std::error_code ignored;
  if (fs::is_directory(file, ignored)) throw UsageError{file + " is a folder; name a file"};
  const fs::path place =
      fs::exists(file, ignored) ? fs::path{file} : fs::path{file}.parent_path() / ".";
  if (::access(place.c_str(), W_OK) != 0)
    throw UsageError{fmt::format("cannot write {}: {}", file, std::strerror(errno))};
}

void write_file(const std::string& file, std::string_view text) {
  std::ofstream stream{file};
  if (!(stream << text << std::flush)) throw_errno("cannot write " + file);
}

BenchReport read_baseline(const std::string& file, const BenchOptions& options) {
  const json::value saved = read_json_file(file, max_baseline_bytes);
  try {
    BenchReport baseline = BenchReport::from_json(saved);
    baseline.require_comparable(options.load, options.samples.name);
    return baseline;
  } catch (const std::invalid_argument& mistake) {
    throw UsageError{fmt::format("cannot compare with {}: {}", file, mistake.what())};
  }
}

/// They are put to the hooks of their own workspace, unless the flags name another.
void use_session(const HooksBenchRequest& request, BenchOptions& options) {
  const SettingsFlags& flags = request.settings;
  StoredSessions stored{{.state_dir = flags.state_dir}};
  const SessionSummary session = stored.find({.id = request.session});
  options.samples = stored.loop.run(stored_samples(
      stored.journal, session.session_id, Snapshots{stored.folder_for(session.workspace)}));
  if (options.samples.calls.empty())
    throw UsageError{"that session made no calls. Choose another, or leave out --session."};
  options.workspace =
      workspace_named(flags.workspace.empty() ? session.workspace : flags.workspace);
}

BenchReport run_bench(const SettingsFlags& flags, BenchOptions options) {
  DryRun dry_run{flags, options.workspace};
  std::vector<Hook> hooks;
  for (const Policy::Entry& entry : dry_run.policy().chain()) hooks.push_back(entry.hook);
  options.workspace = dry_run.workspace().root();
  options.tools = dry_run.tools();
  options.permission_mode = to_string(dry_run.policy().guard().mode());
  // The report tells of hooks that fail: once each, and without a session's secrets.
  spdlog::set_level(spdlog::level::err);
  BenchReport report = dry_run.loop().run(bench_hooks(std::move(hooks), std::move(options)));
  std::ranges::move(
      dry_run.loop().run(worker_advice(report, dry_run.policy(), dry_run.workspace().root())),
      std::back_inserter(report.advice));
  return report;
}

void print(const BenchReport& report) {
  Screen& out = Screen::out();
  for (const auto& [title, lines] : report.tables()) {
    out.write(title + ":\n");
    print_table(lines);
    out.write("\n");
  }
  const BenchRow& total = report.total();
  out.write(fmt::format("The hooks add {} to a call, on average over {}.\n",
                        bench_time_text(total.summary.value().mean.value), total.times.size()));
}

}  // namespace

int hooks_bench_command(const HooksBenchRequest& request) {
  BenchOptions options{.load = {request.concurrency},
                       .calls = request.calls,
                       .session_hooks = !request.no_session_hooks};
  if (!request.rate.empty()) options.load.rate = number_in("--rate", request.rate, 0.01, 1e6);
  std::optional<Duration> budget;
  if (!request.budget_ms.empty())
    budget =
        std::chrono::round<Duration>(number_in("--budget-ms", request.budget_ms, 0, 1e9) * 1ms);
  for (const std::string& file : {request.save, request.html, request.trace})
    require_writable(file);
  if (!request.session.empty()) use_session(request, options);
  std::optional<BenchReport> baseline;
  if (!request.compare.empty()) baseline = read_baseline(request.compare, options);

  BenchReport report = run_bench(request.settings, std::move(options));
  if (baseline) report.compare_with(*baseline);
  if (request.json) {
    Screen::out().write(report.to_json_lines());
  } else {
    print(report);
  }
  Screen& remarks = request.json ? Screen::err() : Screen::out();
  for (const std::string& line : report.advice) remarks.write(line + '\n');
  const std::vector<std::string> problems = report.problems(budget);
  for (const std::string& problem : problems) report_error(problem);

  // Otherwise a second try would pass.
  std::error_code absent;
  if (!problems.empty() && fs::equivalent(request.save, request.compare, absent)) {
    Screen::err().write("The baseline is left as it was.\n");
  } else if (!request.save.empty()) {
    write_file(request.save, report.to_json());
  }
  if (!request.html.empty()) write_file(request.html, report.to_html(budget));
  if (!request.trace.empty()) write_file(request.trace, report.to_trace());
  return problems.empty() ? exit_success : exit_failure;
}

}  // namespace tenter::app
