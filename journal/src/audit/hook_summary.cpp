#include "audit/hook_summary.hpp"

#include <algorithm>
#include <set>

#include <tenter/io/text.hpp>
#include <tenter/io/time_text.hpp>

#include "async/blocking.hpp"
#include "audit/session_pager.hpp"
#include "audit/trail.hpp"
#include "audit/wording.hpp"

namespace tenter {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_hooks = 1'000;
constexpr std::ptrdiff_t max_examples_of_a_kind = 3;
constexpr std::size_t max_example_characters = 300;

// For one request to a server.
constexpr int max_pages = 200;
constexpr std::int64_t max_sessions_read = 2'000;
constexpr std::int64_t max_records_read = 100'000;

std::optional<HookSummary::Kind> kind_of(const HookTrace& hook) {
  static constexpr auto stops =
      std::to_array<std::string_view>({"skip", "substitute", "reject", "block", "halt"});
  if (hook.verdict == "failed") return HookSummary::Kind::failure;
  if (hook.verdict == "ask") return HookSummary::Kind::ask;
  if (std::ranges::count(stops, hook.verdict) > 0) return HookSummary::Kind::stop;
  if (hook.verdict == "allow") return HookSummary::Kind::allow;
  if (hook.verdict == "rewrite" || hook.verdict == "replace") return HookSummary::Kind::rewrite;
  if (hook.shadow && !hook.reason.empty()) return HookSummary::Kind::feedback;
  return std::nullopt;
}

std::string text_of(const HookTrace& hook) {
  return preview(hook.error.empty() ? hook.reason : hook.error, max_example_characters);
}

/// Commands and routes take this one, and not a child session's.
std::string root_id_of(const AuditEntry& call) {
  return call.origin ? call.session_id.substr(0, call.session_id.rfind('-')) : call.session_id;
}

void add_example(HookSummary::Figures& figures, HookSummary::Example example) {
  using Example = HookSummary::Example;
  const HookSummary::Kind kind = example.kind;
  ++figures.counts.at(static_cast<std::size_t>(kind));
  std::vector<Example>& all = figures.examples;
  const auto place =
      std::ranges::lower_bound(all, example.timestamp, std::greater{}, &Example::timestamp);
  all.insert(place, std::move(example));
  if (std::ranges::count(all, kind, &Example::kind) > max_examples_of_a_kind)
    all.erase(std::ranges::find(all.rbegin(), all.rend(), kind, &Example::kind).base() - 1);
}

json::object json_of(const HookSummary::Example& example) {
  return {{"kind", to_string(example.kind)},
          {"session_id", example.session_id},
          {"step", example.step},
          {"call_id", example.call_id},
          {"tool", example.tool},
          {"summary", example.summary},
          {"text", example.text},
          {"timestamp", example.timestamp}};
}

}  // namespace

HookSummary::HookSummary(std::optional<WallTime> from)
    : since{iso_timestamp(from.value_or(std::chrono::system_clock::now()))},
      until{iso_timestamp(std::chrono::system_clock::now())} {}

void HookSummary::add(const AuditTrail& trail) {
  bool has_counted = false;
  const auto add_at = [&](const auto& entry) {
    add(entry);
    since = std::min(since, entry.timestamp);
    until = std::max(until, entry.timestamp);
    has_counted = true;
  };
  for (const AuditEntry& call : trail.calls) {
    if (call.inherited_from.empty()) add_at(call);
  }
  for (const AuditSessionHook& run : trail.session_hooks) {
    if (!run.inherited) add_at(run);
  }
  if (has_counted) ++sessions;
  if (!trail.damage.empty()) ++damaged;
}

HookSummary::Figures* HookSummary::count(const HookTrace& hook) {
  Key key{hook.timing, hook.name, hook.shadow};
  if (hooks.size() >= max_hooks && !hooks.contains(key)) {
    cut = "Only the first 1,000 hooks are counted. Ask for a shorter period.";
    return nullptr;
  }
  Figures& figures = hooks[std::move(key)];
  if (hook.verdict == "dropped") {
    ++figures.dropped;
  } else if (hook.verdict == "cut_off") {
    ++figures.cut_off;
  } else if (!hook.late) {
    figures.runs.record(hook.duration);
  }
  return &figures;
}

void HookSummary::add(const AuditEntry& call) {
  ++calls;
  // A guard that is consulted twice has still stopped one call.
  std::set<std::pair<const Figures*, HookSummary::Kind>> counted;
  for (const HookTrace& hook : call.hooks) {
    Figures* figures = count(hook);
    const std::optional<HookSummary::Kind> kind = kind_of(hook);
    if (!figures || !kind) continue;
    if (kind != HookSummary::Kind::failure && !counted.emplace(figures, *kind).second) continue;
    std::string text = text_of(hook);
    // A substitute has no reason, and neither has what an earlier release recorded.
    if (text.empty() && !hook.shadow && kind == HookSummary::Kind::stop) text = call.result_preview;
    add_example(*figures,
                {*kind, call.timestamp, root_id_of(call), call.root_step(), std::move(text),
                 call.call_id, call.tool, preview(main_argument(call.args))});
  }
}

void HookSummary::add(const AuditSessionHook& run) {
  Figures* figures = count(run.hook);
  if (const std::optional<HookSummary::Kind> kind = kind_of(run.hook); figures && kind)
    add_example(*figures, {*kind, run.timestamp, run.session_id, run.step, text_of(run.hook)});
}

std::string_view to_string(HookSummary::Kind kind) {
  static constexpr auto names =
      std::to_array<std::string_view>({"stop", "ask", "allow", "rewrite", "feedback", "failure"});
  return names.at(static_cast<std::size_t>(kind));
}

json::object to_json(const HookSummary& summary) {
  json::array hooks;
  for (const auto& [key, figures] : summary.hooks) {
    json::array examples;
    for (const auto& example : figures.examples) examples.emplace_back(json_of(example));
    hooks.push_back({{"name", key.name},
                     {"timing", to_string(key.timing)},
                     {"shadow", key.shadow},
                     {"runs", figures.runs.count()},
                     {"failures", figures.count(HookSummary::Kind::failure)},
                     {"stops", figures.count(HookSummary::Kind::stop)},
                     {"asks", figures.count(HookSummary::Kind::ask)},
                     {"allows", figures.count(HookSummary::Kind::allow)},
                     {"rewrites", figures.count(HookSummary::Kind::rewrite)},
                     {"feedback", figures.count(HookSummary::Kind::feedback)},
                     {"dropped", figures.dropped},
                     {"cut_off", figures.cut_off},
                     {"p50_us", figures.runs.percentile(50) / 1us},
                     {"p99_us", figures.runs.percentile(99) / 1us},
                     {"max_us", figures.runs.max() / 1us},
                     {"examples", std::move(examples)}});
  }
  json::object out{{"since", summary.since},
                   {"until", summary.until},
                   {"sessions", summary.sessions},
                   {"calls", summary.calls},
                   {"damaged_sessions", summary.damaged},
                   {"truncated", !summary.cut.empty()}};
  if (!summary.cut.empty()) out["note"] = summary.cut;
  out["hooks"] = std::move(hooks);
  return out;
}

Task<HookSummary> summarise_hooks(Journal journal, std::string tenant,
                                  std::optional<WallTime> since) {
  HookSummary summary{since};
  SessionPager pager{
      journal, {.tenant = std::move(tenant), .since = since}, SessionPager::Order::newest_first};
  std::int64_t sessions_left = max_sessions_read;
  std::int64_t records_left = max_records_read;
  bool has_skipped = false;
  for (int pages = 0; pager.has_more() && pages < max_pages && sessions_left > 0; ++pages) {
    const std::vector<SessionPager::Entry> page = co_await pager.next();
    for (const SessionPager::Entry& entry : page) {
      if (sessions_left == 0 || entry.records > records_left) {
        has_skipped = true;
        continue;
      }
      --sessions_left;
      records_left -= entry.records;
      StoredSession stored =
          co_await read_among_others(*JournalStore::of(journal), entry.session_id);
      // The records are freed off the loop too.
      co_await slow_blocking([&] {
        summary.add(build_trail(entry.session_id, std::exchange(stored, {}), {.since = since}));
      });
    }
  }
  if (has_skipped || pager.has_more()) {
    summary.cut =
        "Some sessions are left out, because one request reads at most 2,000 sessions and 100,000 "
        "records, the newest first. Ask for a shorter period, or run tenter hooks report.";
  }
  co_return summary;
}

}  // namespace tenter
