#include <numeric>
#include <set>

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <tenter/io/text.hpp>

#include "commands/dry_run.hpp"
#include "commands/policy_commands.hpp"
#include "program/exit_code.hpp"
#include "terminal/screen.hpp"
#include "terminal/table.hpp"

namespace tenter::app {
namespace {

using namespace std::chrono_literals;

std::vector<AuditEntry> sample_calls() {
  const auto call = [](const char* tool, json::object args, std::string result) {
    AuditEntry entry{.args = std::move(args), .result = std::move(result)};
    entry.tool = tool;
    return entry;
  };
  // No such file should exist, since an `after_tool` hook may well act on it.
  const char* const file = "tenter-bench-sample.txt";
  return {
      call("run_command", {{"command", "git status --short"}}, " M README.md\n"),
      call("read_file", {{"path", file}}, "     1\thello\n"),
      call("search", {{"pattern", "hello"}}, "README.md:1:hello\n"),
      call("list_files", {{"pattern", "*.md"}}, "README.md\n"),
      call("run_command", {{"command", "make -j2 && ./run-tests | tail -n 20"}}, "12 passed\n"),
      call("write_file", {{"path", file}, {"content", "hello\n"}}, "Wrote the file."),
      call("patch_file", {{"path", file}, {"old_string", "hello"}, {"new_string", "goodbye"}},
           "Patched the file."),
  };
}

struct Timings {
  std::string name;
  Timing timing;
  std::vector<Duration> times;
  std::size_t failures = 0;
  /// Of a hook that no call waits for. `times` are then those of starting it, and its counts
  /// include the warm-up.
  std::optional<HookStats> background;

  [[nodiscard]] std::size_t calls() const { return background ? background->calls : times.size(); }
  [[nodiscard]] Duration total() const { return std::reduce(times.begin(), times.end()); }

  /// The 50th or the 99th, by nearest rank. `times` is sorted.
  [[nodiscard]] Duration percentile(std::size_t percent) const {
    if (background) return percent == 50 ? background->p50 : background->p99;
    return times.empty() ? Duration{} : times[((times.size() * percent) + 99) / 100 - 1];
  }
};

class Bench {
 public:
  Bench(const SettingsFlags& flags, const RecordedCalls& calls) : dry_run_{flags, calls} {
    for (const Timing timing :
         {Timing::before_tool, Timing::permission_request, Timing::after_tool}) {
      for (const Policy::Entry& entry : dry_run_.policy().chain()) {
        if (entry.hook.timing() == timing && !entry.hook.options().shadow)
          timings_of(entry.hook.name(), timing);
      }
    }
  }

  std::vector<Timings> run(std::span<const AuditEntry> calls, std::size_t count) && {
    // Workers start, and caches fill, on one call of each tool.
    std::set<std::string_view> warm;
    for (const AuditEntry& call : calls) {
      if (warm.insert(call.tool).second) try_call(call, {});
    }
    // A broken hook has said why by now, and the table counts the rest.
    spdlog::set_level(spdlog::level::err);
    for (std::size_t i = 0; i < count; ++i) {
      try_call(calls[i % calls.size()], [this](const HookReport& report) {
        Timings& hook = timings_of(report.name, report.timing);
        hook.times.push_back(report.duration);
        hook.failures += report.error.empty() ? 0 : 1;
      });
    }
    for (std::size_t i = 0; const HookStats& stats : dry_run_.final_stats()) {
      const Hook& hook = dry_run_.policy().chain().at(i++).hook;
      if (!stats.async || stats.shadow || stats.calls == 0) continue;
      Timings& timings = timings_of(hook.name(), hook.timing());
      timings.background = stats;
      timings.failures = stats.failures;
    }
    for (Timings& hook : hooks_) std::ranges::sort(hook.times);
    return std::move(hooks_);
  }

 private:
  Timings& timings_of(std::string_view name, Timing timing) {
    const auto found = std::ranges::find_if(
        hooks_, [&](const Timings& hook) { return hook.name == name && hook.timing == timing; });
    return found != hooks_.end() ? *found : hooks_.emplace_back(std::string{name}, timing);
  }

  void try_call(const AuditEntry& call, const HookObserver& observer) {
    const CheckedCall checked =
        dry_run_.check(call.tool, call.requested_args.value_or(call.args), observer);
    CallResult result{call.outcome == Outcome::error ? Outcome::error : Outcome::ok, call.result};
    if (checked.action == CheckedCall::Action::skip || checked.action == CheckedCall::Action::deny)
      result = {Outcome::skipped, checked.reason, checked.decided_by, false};
    dry_run_.finish(checked.call, std::move(result), observer);
  }

  DryRun dry_run_;
  std::vector<Timings> hooks_;
};

double microseconds(Duration duration) {
  return std::chrono::duration<double, std::micro>{duration}.count();
}

void print(const std::vector<Timings>& hooks, std::size_t calls, bool as_json) {
  Duration all{};
  for (const Timings& hook : hooks) all += hook.total();
  std::vector<Row> rows{{"timing", "hook", "calls", "failed", "p50", "p99", "share"}};
  for (const Timings& hook : hooks) {
    const double share = 1.0 * hook.total() / std::max<Duration>(all, 1ns);
    const auto shown = [&](std::size_t percent) {
      return hook.times.empty() ? "-" : fine_duration(hook.percentile(percent));
    };
    rows.push_back({std::string{to_string(hook.timing)},
                    excerpt(hook.name, 60) + (hook.background ? " (async)" : ""),
                    std::to_string(hook.calls()), std::to_string(hook.failures), shown(50),
                    shown(99), fmt::format("{:.1f}%", 100 * share)});
    if (!as_json) continue;
    Screen::out().write_json({{"timing", to_string(hook.timing)},
                              {"name", hook.name},
                              {"calls", hook.calls()},
                              {"failures", hook.failures},
                              {"async", hook.background.has_value()},
                              {"p50_us", microseconds(hook.percentile(50))},
                              {"p99_us", microseconds(hook.percentile(99))},
                              {"share", share}});
  }
  if (as_json) return;
  print_table(rows);
  Screen::out().write(fmt::format("The hooks add {} to a call, on average over {}.\n",
                                  fine_duration(all / calls), calls));
}

}  // namespace

int hooks_bench_command(const HooksBenchRequest& request) {
  const RecordedCalls source = request.session.empty()
                                   ? RecordedCalls{.trail = {.calls = sample_calls()}}
                                   : read_recorded_calls(request.settings, request.session);
  if (source.trail.calls.empty())
    throw UsageError{"that session made no calls. Choose another, or leave out --session."};
  const std::size_t count =
      request.calls > 0 ? request.calls : std::max<std::size_t>(100, source.trail.calls.size());
  const auto hooks = Bench{request.settings, source}.run(source.trail.calls, count);
  if (hooks.empty()) {
    Screen::err().write("No hooks are set for tool calls.\n");
  } else {
    print(hooks, count, request.json);
  }
  return exit_success;
}

}  // namespace tenter::app
