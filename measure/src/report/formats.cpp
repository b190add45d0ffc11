// A report as JSON, and as a trace.

#include <array>
#include <map>
#include <ranges>

#include <fmt/format.h>

#include <tenter/io/json_line.hpp>
#include <tenter/io/text.hpp>

#include "report/wording.hpp"

namespace tenter {
namespace {

using namespace std::chrono_literals;
using Kind = BenchRow::Kind;

constexpr int format_version = 1;
constexpr std::size_t max_traced_times = 10'000;
constexpr auto kinds = std::to_array<std::string_view>({"hook", "chain", "total"});

/// Boost.JSON would write 4.448 as 4.448E0.
void write(const json::value& value, std::string& out) {
  const auto separate = [&] { out += out.ends_with('{') || out.ends_with('[') ? "" : ","; };
  if (const json::object* fields = value.if_object()) {
    out += '{';
    for (const auto& [key, field] : *fields) {
      separate();
      out += fmt::format("\"{}\":", std::string_view{key});
      write(field, out);
    }
    out += '}';
  } else if (const json::array* items = value.if_array()) {
    out += '[';
    for (const json::value& item : *items) {
      separate();
      write(item, out);
    }
    out += ']';
  } else {
    out += value.is_double() ? fmt::format("{:#}", value.get_double()) : json::serialize(value);
  }
}

std::string line_of(const json::value& value) {
  std::string text;
  write(value, text);
  return as_one_line(to_utf8(std::move(text))) + '\n';
}

json::value microseconds(std::optional<Duration> time) {
  return time ? json::value(static_cast<double>(*time / 1ns) / 1000) : json::value{};
}

json::array microseconds_of(std::span<const Duration> times) {
  json::array all;
  for (const Duration time : times) all.push_back(microseconds(time));
  return all;
}

void add_summary(const std::optional<BenchSummary>& summary, json::object& fields) {
  for (const auto& [name, figure] :
       {std::pair{"p50", &BenchSummary::p50}, std::pair{"p99", &BenchSummary::p99},
        std::pair{"mean", &BenchSummary::mean}}) {
    json::value value;
    json::value interval;
    if (summary) {
      const BenchSummary::Estimate& estimate = (*summary).*figure;
      value = microseconds(estimate.value);
      interval = json::array{microseconds(estimate.low), microseconds(estimate.high)};
    }
    fields[fmt::format("{}_us", name)] = std::move(value);
    fields[fmt::format("{}_ci_us", name)] = std::move(interval);
  }
  fields["max_us"] = summary ? microseconds(summary->max) : json::value{};
}

void add_hook_fields(const BenchRow& hook, json::object& fields) {
  fields.insert({{"failures", hook.failures},
                 {"async", hook.async},
                 {"shadow", hook.shadow},
                 {"share", std::round(hook.share * 1e4) / 1e4},
                 {"stalls", hook.stalls},
                 {"dropped", hook.dropped},
                 {"alone", nullptr}});
  if (!hook.error.empty()) fields["error"] = hook.error;
  if (!hook.alone) return;
  fields["alone"] = json::object{{"mean_us", microseconds(hook.alone->time)},
                                 {"waiting_us", microseconds(hook.alone->waiting())},
                                 {"cpu_us", microseconds(hook.alone->cpu)},
                                 {"child_cpu_us", microseconds(hook.alone->child_cpu)},
                                 {"blocking_us", microseconds(hook.alone->blocking)}};
}

json::object fields_of(const BenchRow& row) {
  json::object fields;
  if (row.kind != Kind::total) fields["timing"] = to_string(row.timing);
  if (row.kind == Kind::hook) fields["name"] = row.name;
  fields["calls"] = row.times.size();
  fields["first_us"] = microseconds(row.first);
  add_summary(row.summary, fields);
  if (row.kind == Kind::hook) {
    add_hook_fields(row, fields);
  } else {
    fields["own_cost_us"] = microseconds(row.own_cost);
  }
  if (row.achieved_rate) fields["achieved_rate"] = std::round(*row.achieved_rate * 100) / 100;
  if (row.comparison) {
    fields["baseline"] = json::object{{"verdict", to_string(row.comparison->result)},
                                      {"p50_us", microseconds(row.comparison->baseline_p50)},
                                      {"mean_us", microseconds(row.comparison->baseline_mean)}};
  }
  return fields;
}

Duration time_in(const json::value& number) {
  const auto count = number.to_number<double>();
  if (count < 0 || count > 1e12) throw std::out_of_range{"time"};
  return std::chrono::round<Duration>(std::chrono::duration<double, std::micro>{count});
}

std::vector<Duration> times_in(const json::value& list) {
  std::vector<Duration> times;
  std::ranges::transform(list.as_array(), std::back_inserter(times), time_in);
  return times;
}

Timing timing_in(const json::value& name) {
  // `to_string` throws past the last.
  auto timing = Timing::before_tool;
  while (to_string(timing) != name.as_string())
    timing = static_cast<Timing>(static_cast<int>(timing) + 1);
  return timing;
}

BenchRow row_in(const json::object& fields) {
  const auto* kind = std::ranges::find(kinds, std::string_view{fields.at("kind").as_string()});
  if (kind == kinds.end()) throw std::out_of_range{"kind"};
  BenchRow row{static_cast<Kind>(kind - kinds.begin())};
  if (row.kind != Kind::total) row.timing = timing_in(fields.at("timing"));
  if (!fields.at("p50_us").is_null()) {
    row.summary = {.p50 = {time_in(fields.at("p50_us"))},
                   .p99 = {time_in(fields.at("p99_us"))},
                   .mean = {time_in(fields.at("mean_us"))},
                   .block_means = times_in(fields.at("block_means_us")),
                   .block_medians = times_in(fields.at("block_medians_us"))};
    if (row.summary->block_means.size() != row.summary->block_medians.size())
      throw std::out_of_range{"blocks"};
  }
  if (row.kind != Kind::hook) return row;
  row.name = fields.at("name").as_string();
  row.async = fields.at("async").as_bool();
  row.shadow = fields.at("shadow").as_bool();
  if (const json::object* alone = fields.at("alone").if_object()) {
    row.alone = {time_in(alone->at("mean_us")), time_in(alone->at("cpu_us")),
                 time_in(alone->at("child_cpu_us")), time_in(alone->at("blocking_us"))};
  }
  return row;
}

/// Slices of one track must nest, so those that overlap get tracks of their own.
class Trace {
 public:
  /// Each of its times gets a track, and the slices within it later get the same.
  void add_outer(const BenchRow& row) {
    const bool is_background = row.kind == Kind::hook;
    const std::string group = is_background ? label_of(row) : "in flight";
    std::vector<BenchTime> times = row.times;
    times.resize(std::min(times.size(), max_traced_times));
    std::ranges::sort(times, {}, &BenchTime::start);
    for (const BenchTime& time : times) {
      const std::size_t track = take_track(group, time);
      if (!is_background) track_of_call_[time.call] = track;
      add_slice(row, time, track);
    }
  }

  void add_inner(const BenchRow& row) {
    for (const BenchTime& time : row.times) {
      if (const auto track = track_of_call_.find(time.call); track != track_of_call_.end())
        add_slice(row, time, track->second);
    }
  }

  [[nodiscard]] std::string text() const {
    return R"({"traceEvents":[)"
           R"({"ph":"M","pid":1,"name":"process_name","args":{"name":"hooks bench"}})" +
           events_ + "]}\n";
  }

 private:
  /// The tracks of a group, by when they are free.
  using Tracks = std::multimap<Duration, std::size_t>;

  std::size_t take_track(const std::string& group, const BenchTime& time) {
    Tracks& tracks = groups_[group];
    std::size_t track = 0;
    if (!tracks.empty() && tracks.begin()->first <= time.start) {
      track = tracks.extract(tracks.begin()).mapped();
    } else {
      track = ++last_track_;
      add({{"ph", "M"},
           {"pid", 1},
           {"tid", track},
           {"name", "thread_name"},
           {"args", json::object{{"name", group}}}});
    }
    tracks.emplace(time.start + time.time, track);
    return track;
  }

  void add_slice(const BenchRow& row, const BenchTime& time, std::size_t track) {
    std::string_view name = row.name;
    if (row.kind != Kind::hook) name = row.kind == Kind::total ? "call" : to_string(row.timing);
    add({{"ph", "X"},
         {"pid", 1},
         {"tid", track},
         {"name", name},
         {"cat", kinds.at(static_cast<std::size_t>(row.kind))},
         {"ts", microseconds(time.start)},
         {"dur", microseconds(time.time)},
         {"args", json::object{{"call", time.call}}}});
  }

  void add(const json::object& event) { events_ += ',' + line_of(event); }

  std::map<std::string, Tracks> groups_;
  std::map<std::size_t, std::size_t> track_of_call_;
  /// Track 1 would be taken for the process's main thread.
  std::size_t last_track_ = 1;
  std::string events_;
};

}  // namespace

std::string BenchReport::to_json() const {
  json::array all;
  for (const BenchRow& row : rows) {
    json::object fields = fields_of(row);
    fields["kind"] = kinds.at(static_cast<std::size_t>(row.kind));
    if (row.summary) {
      fields["block_means_us"] = microseconds_of(row.summary->block_means);
      fields["block_medians_us"] = microseconds_of(row.summary->block_medians);
    }
    all.push_back(std::move(fields));
  }
  return line_of(json::object{{"tenter_bench", format_version},
                              {"samples", samples},
                              {"concurrency", load.concurrency},
                              {"rate", load.rate},
                              {"slowdown", std::round(slowdown * 100) / 100},
                              {"rows", std::move(all)},
                              {"advice", json::array(advice.begin(), advice.end())}});
}

BenchReport BenchReport::from_json(const json::value& saved) {
  try {
    if (saved.at("tenter_bench") != format_version) throw std::out_of_range{"version"};
    BenchReport report{
        {saved.at("concurrency").to_number<std::size_t>(), saved.at("rate").to_number<double>()},
        std::string{saved.at("samples").as_string()},
        std::max(1.0, saved.at("slowdown").to_number<double>())};
    for (const json::value& row : saved.at("rows").as_array())
      report.rows.push_back(row_in(row.as_object()));
    if (report.rows.at(report.rows.size() - 1).kind != Kind::total)
      throw std::out_of_range{"total"};
    return report;
  } catch (const std::exception&) {
    throw std::invalid_argument{"it is not a saved benchmark; save a new baseline"};
  }
}

std::string BenchReport::to_json_lines() const {
  std::string lines;
  for (const BenchRow& hook : rows) {
    if (hook.kind != Kind::hook) continue;
    json::object fields = fields_of(hook);
    for (const BenchRow& chain : rows) {
      if (chain.kind == Kind::chain && chain.timing == hook.timing)
        fields["chain"] = fields_of(chain);
    }
    fields["total"] = fields_of(total());
    lines += line_of(fields);
  }
  return lines;
}

std::string BenchReport::to_trace() const {
  Trace trace;
  const auto is_outer = [](const BenchRow& row) {
    return is_whole(row) || row.async || row.shadow;
  };
  // From the total back, so that each slice comes after those around it.
  for (const BenchRow& row : rows | std::views::reverse) {
    if (is_outer(row)) {
      trace.add_outer(row);
    } else {
      trace.add_inner(row);
    }
  }
  return trace.text();
}

}  // namespace tenter
