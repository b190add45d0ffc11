#include <tenter/io/random.hpp>

#include "loop/call_path.hpp"
#include "loop/subagent_call.hpp"
#include "run/run_spans.hpp"

namespace tenter {

Task<std::optional<CallResult>> CallPath::start_child(const Ruling& ruling) {
  record::Intent intent{.index = index_,
                        .context = run_.hooks.redacted(context_),
                        .began = call_span_began(run_, index_)};
  if (auto refusal = plan_child(run_, call_, intent))
    co_return not_run(Outcome::error, std::move(*refusal), Decider::validation);
  intent.trace = take_trace(ruling.decided_by, ruling.decider);
  run_.session.add(std::move(intent));
  co_return co_await follow_child();
}

Task<std::optional<CallResult>> CallPath::follow_child() {
  step_.unlock();
  std::optional<CallResult> result = co_await await_child(run_, index_, call_);
  if (result) take_up(*open_call().start, *result);
  co_return result;
}

void CallPath::take_up(const CallStart& start, CallResult& result) {
  traced_ = true;
  context_ = start.context;
  result.decided_by = start.decided_by;
  result.decider = start.decider;
  result.duration = std::max<Duration>(std::chrono::system_clock::now() - start.since, {});
}

Task<std::optional<CallResult>> CallPath::start_wait(const Ruling& ruling) {
  run_.session.add(record::Intent{.index = index_,
                                  .trace = take_trace(ruling.decided_by, ruling.decider),
                                  .wait_id = random_id(20),
                                  .context = run_.hooks.redacted(context_),
                                  .began = call_span_began(run_, index_)});
  if (!co_await run_.session.commit()) co_return must_not_start();
  run_.emit({.type = EventType::tool_result_requested, .call = &call_});
  co_return resume_wait();
}

std::optional<CallResult> CallPath::resume_wait() {
  const CallStart& wait = *open_call().start;
  RunControl* host = run_.session.control;
  CallResult result{.outcome = Outcome::cancelled,
                    .text =
                        "The call was cancelled while it waited for its result, and may "
                        "have done all or part of its work."};
  take_up(wait, result);
  if (!host) return interrupted();
  if (auto given = host->client_results.extract(wait.wait_id)) {
    result.outcome = given.mapped().is_error ? Outcome::error : Outcome::ok;
    result.text = std::move(given.mapped().text);
    result.images = std::move(given.mapped().images);
  } else if (!must_not_start()) {
    return std::nullopt;
  }
  return result;
}

}  // namespace tenter
