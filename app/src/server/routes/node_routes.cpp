#include <tenter/io/time_text.hpp>

#include "assembly/assembly.hpp"
#include "audit/hook_summary.hpp"
#include "flags/time_flag.hpp"
#include "log/log.hpp"
#include "server/routes/assets.hpp"
#include "server/routes/groups.hpp"
#include "server/services/parameters.hpp"

namespace tenter::app {
namespace {

using namespace std::chrono_literals;

/// Far more than a busy loop is late by.
constexpr Duration hang_patience = 5s;

Task<Response> show_key(const Call& call) {
  co_return json_response(to_json(*call.key));
}

Task<Response> list_hooks(const Call& call) {
  const Policy& policy = policy_of(call.services.agent);
  std::vector<HookStats> chain = policy.hooks().stats();
  for (std::size_t i = 0; const Policy::Entry& entry : policy.chain()) {
    for (const Hook& part : entry.hook.parts()) chain.at(i++).name = part.name();
  }
  json::array hooks;
  for (const HookStats& hook : call.services.metrics.hook_times().of(chain)) {
    const auto micros = [](Duration time) { return static_cast<double>(time / 1ns) / 1000; };
    hooks.push_back({{"name", hook.name},
                     {"timing", to_string(hook.timing)},
                     {"calls", hook.calls},
                     {"failures", hook.failures},
                     {"async", hook.async},
                     {"shadow", hook.shadow},
                     {"dropped", hook.dropped},
                     {"p50_us", micros(hook.p50)},
                     {"p99_us", micros(hook.p99)},
                     {"max_us", micros(hook.max)}});
  }
  co_return json_response(
      json::object{{"since", iso_timestamp(call.services.metrics.hook_times().since())},
                   {"data", std::move(hooks)}});
}

Task<Response> report_hooks(const Call& call) {
  const std::optional<WallTime> since = parse_time_flag("since", text_asked(call, "since"));
  const HookSummary summary =
      co_await summarise_hooks(call.services.agent.journal(), call.session().tenant, since);
  co_return json_response(to_json(summary));
}

Task<Response> show_metrics(const Call& call) {
  std::map<SessionStatus, std::int64_t> counts;
  try {
    if (call.services.host.is_connected()) counts = co_await call.services.host.count_by_status();
  } catch (const JournalError& error) {
    log_warning("the sessions were not counted anew: {}", error.what());
  }
  co_return Response{200, "text/plain; version=0.0.4; charset=utf-8",
                     call.services.metrics.text(counts)};
}

Task<Response> show_health(const Call& call) {
  if (call.services.draining) throw HttpError{503, "the server is draining; use another", 5s};
  if (call.services.hosts.has_hung_for(hang_patience))
    throw HttpError{503, "one of the server's event loops hangs; restart the server", 5s};
  require_connected(call);
  if (call.services.volume) call.services.volume->require_seen();
  if (!co_await call.services.hosts.can_write())
    throw HttpError{503, "the journal cannot be written; check that its disk has free space", 5s};
  co_return json_response(json::object{{"status", "ok"}});
}

Task<Response> show_openapi(const Call& /*call*/) {
  co_return asset("openapi.json");
}

Task<Response> show_console(const Call& call) {
  co_return asset("console/" + (call.id.empty() ? "index.html" : call.id));
}

}  // namespace

Routes node_routes() {
  using enum Role;
  return {
      {"GET", "/v1/key", {use, approve, administer}, show_key},
      {"GET", "/v1/hooks", {administer}, list_hooks},
      {"GET", "/v1/hooks/report", {use, approve}, report_hooks, {"since"}},
      {"GET", "/metrics", {administer}, show_metrics},
      {"GET", "/healthz", {}, show_health, {"*"}},
      {"GET", "/openapi.json", {}, show_openapi},
      {"GET", "/", {}, show_console, {"*"}},
      {"GET", "/console/{id}", {}, show_console},
  };
}

}  // namespace tenter::app
