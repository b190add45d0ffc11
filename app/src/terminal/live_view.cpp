#include "terminal/live_view.hpp"

#include <fmt/format.h>

#include "terminal/patch_view.hpp"

namespace tenter::app {
namespace {

constexpr const char* waiting = "Waiting for the model (Esc stops)";

std::string activity_of(const Event& event) {
  return fmt::format("{}{}{} {}", excerpt(event.agent, 40), event.agent.empty() ? "" : ": ",
                     excerpt(event.call->tool()), subject_of(event.call->args()));
}

}  // namespace

void LiveView::show(const Event& event) {
  switch (event.type) {
    case EventType::run_started:
    case EventType::text_delta:
      spinner_.show(waiting);
      if (event.type == EventType::text_delta) progress_.show(event);
      break;
    case EventType::reasoning_delta:
      spinner_.show("Thinking");
      break;
    case EventType::message:
      if (event.usage)
        latest_request_tokens_ = event.usage->input_tokens + event.usage->output_tokens;
      progress_.show(event);
      break;
    case EventType::approval_resolved:
      asked_.insert(event.call->call_id());
      spinner_.stop();
      spinner_.show(activity_of(event));
      break;
    case EventType::tool_started:
      running_.emplace_back(event.call->call_id(), activity_of(event));
      spinner_.show(running_.back().second);
      break;
    case EventType::tool_finished:
      show_call(event);
      std::erase_if(running_,
                    [&](const auto& call) { return call.first == event.call->call_id(); });
      spinner_.show(running_.empty() ? waiting : running_.back().second);
      break;
    case EventType::run_finished:
      show_ending(*event.result);
      break;
    default:
      progress_.show(event);
  }
}

void LiveView::show_call(const Event& event) {
  const CallResult& result = *event.call_result;
  progress_.show_outcome(event,
                         heading_of(event) + "  " + describe_outcome(result, result.duration));
  Screen& err = Screen::err();
  if (asked_.erase(event.call->call_id()) == 0 && result.outcome == Outcome::ok)
    err.write(coloured_patch(err, edit_excerpt(*event.call), "    "));
}

void LiveView::show_ending(const RunResult& result) {
  spinner_.stop();
  progress_.end_streamed_line();
  running_.clear();
  total_tokens_ += result.usage.input_tokens + result.usage.output_tokens;
  std::string line = describe_ending(result);
  if (total_tokens_ > 0) {
    line += fmt::format("; {} so far; context {}% full", total_tokens_,
                        100 * latest_request_tokens_ / context_tokens);
  }
  Screen::err().write(Screen::err().paint(Colour::dim, line) + '\n');
}

}  // namespace tenter::app
