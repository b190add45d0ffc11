#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "assembly/assembly.hpp"
#include "audit/hook_summary.hpp"
#include "commands/policy_commands.hpp"
#include "commands/stored_sessions.hpp"
#include "flags/time_flag.hpp"
#include "log/log.hpp"
#include "program/exit_code.hpp"
#include "terminal/screen.hpp"
#include "terminal/table.hpp"

namespace tenter::app {
namespace {

using Kind = HookSummary::Kind;

/// A hook that never ran is often one whose matcher is wrong.
void add_configured_hooks(const SettingsFlags& flags, HookSummary& summary) {
  try {
    const Agent agent = Agent::from_settings(flags.dry_run_options());
    for (const Policy::Entry& entry : policy_of(agent).chain()) {
      const Hook& hook = entry.hook;
      summary.hooks.try_emplace({hook.timing(), hook.name(), hook.options().shadow});
    }
  } catch (const std::invalid_argument& error) {
    log_warning("hooks that never ran are not listed: {}", printable_line(error.what()));
  }
}

std::string name_of(const HookSummary::Key& hook) {
  return hook.name + (hook.shadow ? " [shadow]" : "");
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

/// To the second, without the zone.
std::string short_time(const std::string& timestamp) {
  return timestamp.substr(0, 10) + ' ' + timestamp.substr(11, 8);
}

void print_figures(const HookSummary& summary) {
  std::vector<Row> rows{{"TIMING", "HOOK", "RUNS", "STOPS", "ASKS", "ALLOWS", "REWRITES",
                         "FEEDBACK", "FAILED", "P50", "P99", "MAX"}};
  for (const auto& [hook, figures] : summary.hooks) {
    const LatencyHistogram& runs = figures.runs;
    const auto time = [&](Duration duration) {
      return runs.count() == 0 ? "-" : fine_duration(duration);
    };
    const auto count = [&all = figures](Kind kind) { return fmt::to_string(all.count(kind)); };
    rows.push_back({std::string{to_string(hook.timing)}, name_of(hook),
                    fmt::to_string(runs.count()), count(Kind::stop), count(Kind::ask),
                    count(Kind::allow), count(Kind::rewrite),
                    hook.shadow ? count(Kind::feedback) : "-", count(Kind::failure),
                    time(runs.percentile(50)), time(runs.percentile(99)), time(runs.max())});
  }
  print_table(rows);
}

void print_missed(const HookSummary::Key& hook, const HookSummary::Figures& figures) {
  const auto tell = [&](std::uint64_t calls, std::string_view why) {
    if (calls == 0) return;
    Screen::out().write(fmt::format("{} ({}) has no verdict on {}, as it was {}.\n",
                                    printable_line(name_of(hook)), to_string(hook.timing),
                                    counted(calls, "call"), why));
  };
  tell(figures.dropped, "too far behind");
  tell(figures.cut_off, "cut off at exit");
}

std::string deed_of(Kind kind, bool is_shadow) {
  static constexpr auto deeds = std::to_array<std::string_view>(
      {"stopped", "asked", "allowed", "rewritten", "told the model", "failed"});
  if (kind == Kind::rewrite && !is_shadow) return "rewrote";
  return fmt::format("{}{}", is_shadow && kind != Kind::failure ? "would have " : "",
                     deeds.at(static_cast<std::size_t>(kind)));
}

void print_examples(const HookSummary::Key& hook, std::span<const HookSummary::Example> examples) {
  if (examples.empty()) return;
  Screen& out = Screen::out();
  out.write(fmt::format("\n{} ({})\n", out.paint(Colour::bold, printable_line(name_of(hook))),
                        to_string(hook.timing)));
  for (const HookSummary::Example& example : examples) {
    const std::string where = fmt::format("{}  {} step {}", short_time(example.timestamp),
                                          printable_line(example.session_id), example.step);
    const std::string call = example.tool.empty() ? ""
                                                  : fmt::format(": {} {}", excerpt(example.tool),
                                                                excerpt(example.summary));
    out.write(fmt::format("  {}  {}{}\n", out.paint(Colour::dim, where),
                          deed_of(example.kind, hook.shadow), call));
    if (!example.text.empty()) out.write(fmt::format("    {}\n", excerpt(example.text, 200)));
  }
}

void print(const HookSummary& summary, const std::string& place) {
  Screen& out = Screen::out();
  out.write(fmt::format("{} in {} of {}, from {} to {} (UTC).\n\n", counted(summary.calls, "call"),
                        counted(summary.sessions, "session"), printable_line(place),
                        short_time(summary.since), short_time(summary.until)));
  if (summary.hooks.empty()) return;
  print_figures(summary);
  if (std::ranges::any_of(summary.hooks, [](const auto& hook) { return hook.first.shadow; }))
    out.write("A shadow hook's figures are what it would have done.\n");
  for (const auto& [hook, figures] : summary.hooks) print_missed(hook, figures);
  for (const auto& [hook, figures] : summary.hooks) print_examples(hook, figures.examples);
}

Task<> add_to(HookSummary& summary, AuditTrail trail) {
  summary.add(trail);
  co_return;
}

}  // namespace

int hooks_report_command(const HooksReportRequest& request) {
  const SettingsFlags& flags = request.settings;
  const SessionChoice where{
      .workspace = flags.workspace, .state_dir = flags.state_dir, .database = request.database};
  const std::optional<WallTime> since = parse_time_flag("--since", request.since);
  StoredSessions stored{where};
  const TrailQuery query{.workspace = stored.require_named(where), .since = since};
  HookSummary summary{query.since};
  stored.loop.run(stored.journal.for_each_trail(
      query, {.since = query.since}, [&](const SessionSummary& /*session*/, AuditTrail trail) {
        return add_to(summary, std::move(trail));
      }));
  add_configured_hooks(flags, summary);

  if (request.json) {
    Screen::out().write_json(to_json(summary));
  } else {
    print(summary, query.workspace.empty() ? "all workspaces" : query.workspace.string());
  }
  if (!summary.cut.empty()) log_warning("{}", summary.cut);
  if (summary.damaged > 0) {
    log_warning("{} counted only up to a damaged record; see tenter audit --verify",
                counted(summary.damaged, "session"));
  }
  return exit_success;
}

}  // namespace tenter::app
