#include "terminal/live_view.hpp"

#include <fmt/format.h>

#include "terminal/patch_view.hpp"

namespace tenter::app {
namespace {

constexpr const char* waiting = "Waiting for the model (Ctrl-C stops)";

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
      Screen::note_line_ended();
      asked_.insert(event.call->call_id());
      spinner_.stop();
      spinner_.show(excerpt(event.call->tool()) + ' ' + subject_of(event.call->args()));
      break;
    case EventType::tool_started:
      ++running_calls_;
      spinner_.show(excerpt(event.call->tool()) + ' ' + subject_of(event.call->args()));
      break;
    case EventType::tool_finished:
      show_call(event);
      if (--running_calls_ <= 0) spinner_.show(waiting);
      break;
    case EventType::run_finished:
      show_ending(*event.result);
      break;
    default:
      progress_.show(event);
  }
}

void LiveView::show_call(const Event& event) {
  const Invocation& call = *event.call;
  const CallResult& result = *event.call_result;
  Screen& err = Screen::err();
  std::string text =
      fmt::format("{} {}  {}", err.paint(Colour::cyan, "● " + excerpt(call.tool())),
                  subject_of(call.args()), describe_outcome(result, result.duration));
  text += remark_on(event) + '\n';
  if (asked_.erase(call.call_id()) == 0 && result.outcome == Outcome::ok)
    text += coloured_patch(err, edit_excerpt(call), "    ");
  err.write(text);
}

void LiveView::show_ending(const RunResult& result) {
  spinner_.stop();
  progress_.end_streamed_line();
  running_calls_ = 0;
  total_tokens_ += result.usage.input_tokens + result.usage.output_tokens;
  std::string line = describe_ending(result);
  if (total_tokens_ > 0) {
    line += fmt::format("; {} so far; context {}% full", total_tokens_,
                        100 * latest_request_tokens_ / context_tokens);
  }
  Screen::err().write(Screen::err().paint(Colour::dim, line) + '\n');
}

}  // namespace tenter::app
