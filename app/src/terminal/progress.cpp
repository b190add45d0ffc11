#include "terminal/progress.hpp"

#include <fmt/format.h>

#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>
#include <tenter/llm/price.hpp>

#include "terminal/command_output.hpp"

namespace tenter::app {
namespace {

constexpr std::size_t live_lines = 6;

std::string as_lines(std::string text) {
  if (!text.empty() && !text.ends_with('\n')) text += '\n';
  return text;
}

std::string_view first_line(std::string_view text) {
  return text.substr(0, text.find('\n'));
}

/// What a person wants to see of a result, after two spaces: why it failed, or a hook's closing
/// note.
std::string remark_on(const Event& event) {
  std::string_view text = event.call_result->text;
  if (event.call_result->outcome == Outcome::ok) {
    const bool was_added_to = !event.call->effects().writes.empty() && event.text.starts_with('\n');
    text = was_added_to ? event.text.substr(1) : "";
  }
  return first_line(text).empty() ? "" : "  " + excerpt(first_line(text), 160);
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

std::string heading_of(const Event& event) {
  return fmt::format("{}{} {}", agent_mark(event.agent),
                     Screen::err().paint(Colour::cyan, "● " + excerpt(event.call->tool())),
                     subject_of(event.call->args()));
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
      show_start(event);
      break;
    case EventType::tool_output:
      show_live_output(event);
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

void Progress::show_start(const Event& event) {
  last_started_ = event.call->call_id();
  started_[last_started_] = std::chrono::steady_clock::now();
  Screen::err().write(heading_of(event) + '\n');
}

void Progress::show_live_output(const Event& event) {
  const bool goes_on = std::exchange(live_call_, event.call->call_id()) == event.call->call_id();
  const std::string earlier = std::exchange(live_output_, std::string{event.text});
  if (Screen::err().can_redraw())
    return Screen::show_status(Screen::Status::command_output, last_lines(event.text, live_lines));
  const bool has_grown = goes_on && event.text.starts_with(earlier);
  Screen::err().write(last_lines(event.text.substr(has_grown ? earlier.size() : 0), live_lines));
}

void Progress::show_outcome(const Event& event, const std::string& line) {
  if (live_call_ == event.call->call_id()) {
    Screen::show_status(Screen::Status::command_output, {});
    live_call_.clear();
    live_output_.clear();
  }
  Screen& err = Screen::err();
  const CallResult& result = *event.call_result;
  err.write(line + remark_on(event) + '\n');
  if (shows_whole_output && result.ran) {
    Screen& out = Screen::out();
    std::string_view output = result.text;
    if (result.outcome != Outcome::ok) take_field(output, "\n");
    out.write(out.is_terminal() ? plain_output(output) : as_lines(std::string{output}));
  } else if (err.is_terminal() || result.outcome != Outcome::ok) {
    err.write(last_lines_of(event));
  }
  err.write(changed_files_of(event) + unapplied_changes_of(event));
}

void Progress::show_finish(const Event& event) {
  const Invocation& call = *event.call;
  const CallResult& result = *event.call_result;
  const auto start = started_.extract(event.call->call_id());
  // A call that never ran took as long as its hooks did.
  const Duration took =
      result.ran || !start ? result.duration : std::chrono::steady_clock::now() - start.mapped();

  std::string line = "  " + describe_outcome(result, took);
  if (std::exchange(last_started_, {}) != event.call->call_id()) {
    line += fmt::format("  ({}{} {})", agent_mark(event.agent), excerpt(call.tool()),
                        subject_of(call.args()));
  }
  show_outcome(event, line);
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
