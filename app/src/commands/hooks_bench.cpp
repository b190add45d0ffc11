#include <unistd.h>

#include <charconv>
#include <cstring>
#include <fstream>
#include <set>

#include <fmt/format.h>
#include <re2/re2.h>
#include <spdlog/spdlog.h>

#include <tenter/measure/bench_hooks.hpp>
#include <tenter/tools/files.hpp>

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

/// Such as `/dev/stdout`, which is written to and not replaced.
bool is_stream(const std::string& file) {
  std::error_code absent;
  return fs::is_other(file, absent);
}

/// With symlinks followed. It need not exist.
fs::path real_path_of(const std::string& file) {
  return Workspace{"/"}.resolve(fs::absolute(file).native()).real;
}

/// A long run must not end in a file that cannot be written.
void require_writable(const std::string& file) {
  if (file.empty()) return;
  std::error_code ignored;
  if (fs::is_directory(file, ignored)) throw UsageError{file + " is a folder; name a file"};
  if ((fs::exists(file, ignored) && ::access(file.c_str(), W_OK) != 0) ||
      (!is_stream(file) && ::access(real_path_of(file).parent_path().c_str(), W_OK) != 0))
    throw UsageError{fmt::format("cannot write {}: {}", file, std::strerror(errno))};
}

/// Only `--save` may name the baseline, since no other file could serve as one.
void require_distinct_files(const HooksBenchRequest& request) {
  std::set<fs::path> taken;
  const auto is_taken = [&](const std::string& file) {
    return !file.empty() && !is_stream(file) && !taken.insert(real_path_of(file)).second;
  };
  for (const std::string& file : {request.save, request.compare}) std::ignore = is_taken(file);
  for (const std::string& file : {request.html, request.trace}) {
    if (is_taken(file))
      throw UsageError{file + " is named twice; give --html and --trace files of their own"};
  }
}

void write_file(const std::string& file, std::string_view text) {
  if (is_stream(file)) {
    std::ofstream stream{file};
    if (!(stream << text << std::flush)) throw_errno("cannot write " + file);
    return;
  }
  const fs::path real = real_path_of(file);
  write_atomically({real.parent_path(), real}, text);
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

/// A gate must not pass on hooks that it never ran.
void require_trust(const DryRun& dry_run) {
  static const RE2 beside_hooks{
      R"((models?|prices|providers|contextTokens|systemPrompt|appendSystemPrompt|webhooks|)"
      R"(mcpServers)(\W.*)?)"};
  const std::set<std::string> files = dry_run.untrusted_files(
      [](std::string_view key) { return RE2::FullMatch(std::string{key}, beside_hooks); });
  if (files.empty()) return;
  throw UsageError{fmt::format(
      "no budget or comparison counts, because {} is not trusted and so is left out; add "
      "--trust, or run tenter trust",
      *files.begin())};
}

BenchReport run_bench(const HooksBenchRequest& request, BenchOptions options) {
  DryRun dry_run{request.settings, options.workspace};
  if (!request.compare.empty() || !request.budget_ms.empty()) require_trust(dry_run);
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

bool is_slower(const BenchRow& row) {
  return row.comparison && row.comparison->result == BenchComparison::Result::slower;
}

/// A machine's load comes and goes, so only what is slower in both runs counts as slower.
void confirm_with(const BenchReport& second, BenchReport& first) {
  for (BenchRow& row : first.rows) {
    const bool is_confirmed = std::ranges::any_of(second.rows, [&](const BenchRow& again) {
      return is_slower(again) && std::tie(again.kind, again.timing, again.name, again.shadow) ==
                                     std::tie(row.kind, row.timing, row.name, row.shadow);
    });
    if (is_slower(row) && !is_confirmed)
      row.comparison.value().result = BenchComparison::Result::unclear;
  }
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
  require_distinct_files(request);
  if (!request.session.empty()) use_session(request, options);
  // Against a run of all hooks, the session's would seem new or missing.
  if (request.no_session_hooks) options.samples.name += " (calls only)";
  std::optional<BenchReport> baseline;
  if (!request.compare.empty()) baseline = read_baseline(request.compare, options);

  BenchReport report = run_bench(request, options);
  if (baseline) report.compare_with(*baseline);
  if (baseline && std::ranges::any_of(report.rows, is_slower)) {
    Screen::err().write("Some hooks seem slower than the baseline, so all run once more.\n");
    BenchReport second = run_bench(request, std::move(options));
    second.compare_with(*baseline);
    confirm_with(second, report);
  }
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
