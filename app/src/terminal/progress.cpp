#include "terminal/progress.hpp"

#include <fmt/format.h>

#include <tenter/io/text.hpp>
#include <tenter/llm/price.hpp>

namespace tenter::app {
namespace {

std::string as_lines(std::string text) {
  if (!text.empty() && !text.ends_with('\n')) text += '\n';
  return text;
}

std::string_view first_line(std::string_view text) {
  return text.substr(0, text.find('\n'));
}

}  // namespace

Colour colour_of(Outcome outcome) {
  if (outcome == Outcome::ok) return Colour::green;
  return outcome == Outcome::error ? Colour::red : Colour::yellow;
}

std::string describe_outcome(const CallResult& result, Duration took) {
  const Screen& err = Screen::err();
  std::string verdict{to_string(result.outcome)};
  if (!result.ran && !result.decided_by.empty()) verdict += " by " + excerpt(result.decided_by);
  return err.paint(colour_of(result.outcome), verdict) + ' ' +
         err.paint(Colour::dim, short_duration(took));
}

std::string remark_on(const Event& event) {
  std::string_view text = event.call_result->text;
  if (event.call_result->outcome == Outcome::ok) {
    const bool was_added_to = !event.call->effects().writes.empty() && event.text.starts_with('\n');
    text = was_added_to ? event.text.substr(1) : "";
  }
  return first_line(text).empty() ? "" : "  " + excerpt(first_line(text), 160);
}

std::string describe_ending(const RunResult& result) {
  std::string text = fmt::format("{} after {} step{}", to_string(result.status), result.steps,
                                 result.steps == 1 ? "" : "s");
  const Usage& usage = result.usage;
  if (const auto tokens = usage.input_tokens + usage.output_tokens)
    text += fmt::format(", {} tokens", tokens);
  if (usage.cached_tokens > 0) text += fmt::format(" ({} cached)", usage.cached_tokens);
  if (usage.cost) text += fmt::format(", ${:.4f}", to_dollars(*usage.cost));
  return text;
}

void show_hook_message(const Event& event) {
  if (event.type != EventType::hook_message) return;
  Screen& err = Screen::err();
  err.write(fmt::format("{} {}\n", err.paint(Colour::yellow, excerpt(event.hook->name, 60) + ':'),
                        printable(event.hook->notice)));
}

void Progress::show(const Event& event) {
  Screen& err = Screen::err();
  switch (event.type) {
    case EventType::run_started:
      err.write(err.paint(Colour::dim, "session " + printable_line(event.session_id)) + '\n');
      break;
    case EventType::text_delta:
      if (!Screen::out().is_terminal()) break;
      Screen::out().write(printable(event.text));
      line_open_ = !event.text.ends_with('\n');
      streamed_ = true;
      break;
    case EventType::message:
      show_message(*event.message);
      break;
    case EventType::tool_started:
      show_start(*event.call);
      break;
    case EventType::tool_finished:
      show_finish(event);
      break;
    case EventType::retry:
      end_streamed_line();
      err.write(fmt::format(
          "{} {}\n",
          err.paint(Colour::yellow, fmt::format("retrying in {}:", short_duration(event.delay))),
          printable_line(event.text)));
      break;
    case EventType::compacted:
      end_streamed_line();
      err.write(
          err.paint(Colour::dim,
                    fmt::format("compacted from about {} to {} tokens, {}",
                                event.compaction->tokens_before, event.compaction->tokens_after,
                                event.compaction->summary.empty() ? "by shortening tool output"
                                                                  : "with a summary")) +
          '\n');
      break;
    case EventType::run_finished:
      show_ending(*event.result);
      break;
    default:
      break;
  }
}

void Progress::end_streamed_line() {
  if (std::exchange(line_open_, false)) Screen::out().write("\n");
}

void Progress::show_message(const Message& message) {
  end_streamed_line();
  if (!Screen::out().is_terminal() && !message.calls.empty()) {
    Screen::err().write(as_lines(printable(message.text)));
  }
}

void Progress::show_start(const Invocation& call) {
  Screen& err = Screen::err();
  started_[call.call_id()] = std::chrono::steady_clock::now();
  last_started_ = call.call_id();
  err.write(fmt::format("{} {}\n", err.paint(Colour::cyan, "● " + excerpt(call.tool())),
                        subject_of(call.args())));
}

void Progress::show_finish(const Event& event) {
  const Invocation& call = *event.call;
  const CallResult& result = *event.call_result;
  Screen& err = Screen::err();
  const auto start = started_.extract(call.call_id());
  // A call that never ran took as long as its hooks did.
  const Duration took =
      result.ran || !start ? result.duration : std::chrono::steady_clock::now() - start.mapped();

  std::string line = "  " + describe_outcome(result, took);
  if (std::exchange(last_started_, {}) != call.call_id()) {
    line += fmt::format("  ({} {})", excerpt(call.tool()), subject_of(call.args()));
  }
  err.write(line + remark_on(event) + '\n');
}

void Progress::show_ending(const RunResult& result) {
  end_streamed_line();
  Screen& out = Screen::out();
  if (!out.is_terminal()) {
    out.write(as_lines(result.text));
  } else if (!streamed_) {
    out.write(as_lines(printable(result.text)));
  }
  Screen& err = Screen::err();
  err.write(err.paint(Colour::dim, describe_ending(result)) + '\n');
}

}  // namespace tenter::app
