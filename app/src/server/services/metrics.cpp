#include "server/services/metrics.hpp"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <chrono>
#include <utility>

#include <tenter/runtime/events.hpp>

namespace tenter::app {
namespace {

using prometheus::Counter;
using prometheus::Family;
using prometheus::Gauge;
using prometheus::Histogram;
using Buckets = Histogram::BucketBoundaries;

const Buckets hook_buckets{1e-6, 1e-5, 1e-4, 1e-3, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 30};
const Buckets model_buckets{0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160};
const Buckets lag_buckets{0.001, 0.0025, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 1};

double seconds_of(Duration duration) {
  return std::chrono::duration<double>{duration}.count();
}

void add(Family<Counter>& family, const char* label, std::string_view value, std::int64_t amount) {
  family.Add({{label, std::string{value}}}).Increment(static_cast<double>(amount));
}

}  // namespace

struct Metrics::Series {
  struct OfHook {
    Histogram* latency;
    Counter* failures;
  };

  auto& family(auto builder, const std::string& name, const char* help) {
    return builder.Name("tenter_" + name).Help(help).Register(registry);
  }
  Family<Counter>& counter(const char* name, const char* help) {
    return family(prometheus::BuildCounter(), name, help);
  }
  Family<Gauge>& gauge(const char* name, const char* help) {
    return family(prometheus::BuildGauge(), name, help);
  }
  Family<Histogram>& histogram(const char* name, const char* help) {
    return family(prometheus::BuildHistogram(), name, help);
  }

  /// Spares each call of a hook the search by labels.
  using KnownHooks = std::map<std::pair<Timing, bool>, std::map<std::string, OfHook, std::less<>>>;

  const OfHook& of(const HookReport& report, KnownHooks& hooks) {
    auto& known = hooks[{report.timing, report.shadow}];
    if (const auto found = known.find(report.name); found != known.end()) return found->second;
    prometheus::Labels labels{{"hook", std::string{report.name}},
                              {"timing", std::string{to_string(report.timing)}}};
    if (report.shadow) labels["shadow"] = "true";
    return known[std::string{report.name}] = {&hook_latency.Add(labels, hook_buckets),
                                              &hook_failures.Add(labels)};
  }

  prometheus::Registry registry;
  Family<Gauge>& sessions = gauge("sessions", "Stored sessions, by state.");
  Family<Counter>& runs = counter("runs_total", "Runs that have finished, by status.");
  Family<Counter>& calls = counter("tool_calls_total", "Tool calls, by outcome.");
  Family<Counter>& tokens = counter("tokens_total", "Tokens of replies, as the model reported.");
  Family<Counter>& requests = counter("http_requests_total", "Requests, by route and status.");
  Family<Counter>& hook_failures =
      counter("hook_failures_total", "Exceptions and missed deadlines of each hook.");
  Family<Histogram>& hook_latency =
      histogram("hook_duration_seconds", "From each hook's start to its answer.");
  Histogram& model_latency =
      histogram("model_duration_seconds", "From a request to the end of its reply, with retries.")
          .Add({}, model_buckets);
  Counter& retries = counter("model_retries_total", "Requests that were sent again.").Add({});
  Histogram& lag =
      histogram("loop_lag_seconds", "How late a timer on a loop fires.").Add({}, lag_buckets);
  Gauge& connections = gauge("http_connections", "Open connections from clients.").Add({});
  Gauge& loops = gauge("loops", "Event loops, each on a thread of its own.").Add({});
  Family<Counter>& spans = counter("trace_spans_total", "Spans that were exported or dropped.");
  Family<Gauge>& queued_spans = gauge("trace_spans_queued", "Spans that wait for the collector.");
};

Metrics::Metrics() : series_{std::make_unique<Series>()} {
  // A series that appears only with its first count would hide that count from rate().
  for (const char* outcome : {"ok", "error", "skipped", "denied", "cancelled", "unknown"})
    add(series_->calls, "outcome", outcome, 0);
  for (const char* status : {"completed", "failed", "limit", "cancelled"})
    add(series_->runs, "status", status, 0);
  for (const char* kind : {"input", "output", "cached"}) add(series_->tokens, "kind", kind, 0);
}

Metrics::~Metrics() = default;

void Metrics::count(const Event& event) {
  if (event.type == EventType::tool_finished) {
    add(series_->calls, "outcome", to_string(event.call_result->outcome), 1);
  } else if (event.type == EventType::run_finished && event.result->status != RunStatus::waiting) {
    add(series_->runs, "status", to_string(event.result->status), 1);
  } else if (event.type == EventType::retry) {
    series_->retries.Increment();
  } else if (event.type == EventType::message || event.type == EventType::subagent_message) {
    series_->model_latency.Observe(seconds_of(event.delay));
    if (!event.usage) return;
    add(series_->tokens, "kind", "input", event.usage->input_tokens);
    add(series_->tokens, "kind", "output", event.usage->output_tokens);
    add(series_->tokens, "kind", "cached", event.usage->cached_tokens);
  }
}

void Metrics::count_request(const std::string& route, int status) {
  series_->requests.Add({{"route", route}, {"status", std::to_string(status)}}).Increment();
}

void Metrics::count_lag(Duration lag) {
  series_->lag.Observe(seconds_of(lag));
}

void Metrics::set_connections(std::size_t connections) {
  series_->connections.Set(static_cast<double>(connections));
}

void Metrics::set_loops(std::size_t loops) {
  series_->loops.Set(static_cast<double>(loops));
}

void Metrics::set_spans(const TracerStats& stats) {
  const auto raise = [&](const char* outcome, std::uint64_t total) {
    Counter& spans = series_->spans.Add({{"outcome", outcome}});
    spans.Increment(static_cast<double>(total) - spans.Value());
  };
  raise("exported", stats.exported);
  raise("dropped", stats.dropped);
  series_->queued_spans.Add({}).Set(static_cast<double>(stats.queued));
}

HookObserver Metrics::hook_observer() {
  return [this, known = std::make_shared<Series::KnownHooks>()](const HookReport& report) {
    hook_times_.count(report);
    const Series::OfHook& hook = series_->of(report, *known);
    if (report.detached || report.verdict == "dropped") return;
    hook.latency->Observe(seconds_of(report.duration));
    if (!report.error.empty()) hook.failures->Increment();
  };
}

std::string Metrics::text(const std::map<SessionStatus, std::int64_t>& counts) {
  for (const auto& [status, count] : counts)
    series_->sessions.Add({{"state", std::string{to_string(status)}}})
        .Set(static_cast<double>(count));
  return prometheus::TextSerializer{}.Serialize(series_->registry.Collect());
}

}  // namespace tenter::app
