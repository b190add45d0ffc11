#pragma once

#include <chrono>
#include <map>
#include <string>

#include <tenter/runtime/events.hpp>

#include "terminal/screen.hpp"

namespace tenter::app {

/// `--output text`: calls and notices go to stderr. A terminal on stdout gets all text as it
/// streams; a pipe gets the final answer alone, byte for byte.
class Progress {
 public:
  void show(const Event& event);

  void end_streamed_line();
  /// Writes `line` for a finished call, with its remark, its output and the files that it changed.
  void show_outcome(const Event& event, const std::string& line);

  /// A command's output goes to stdout in full, as it should for one that the user typed.
  bool shows_whole_output = false;

 private:
  void show_message(const Message& message);
  void show_start(const Event& event);
  void show_live_output(const Event& event);
  void show_finish(const Event& event);
  void show_ending(const RunResult& result);

  std::map<std::string, std::chrono::steady_clock::time_point> started_;
  std::string last_started_;
  /// The command that has last shown output while it runs, and that output.
  std::string live_call_;
  std::string live_output_;
  bool line_open_ = false;
  bool streamed_ = false;
};

/// `● run_command make`, after a subagent's name.
std::string heading_of(const Event& event);

Colour colour_of(Outcome outcome);
/// `ok 3 ms`, `skipped by risk_guard <1 ms`.
std::string describe_outcome(const CallResult& result, Duration took);
/// `completed after 3 steps, 900 tokens (600 cached)`.
std::string describe_ending(const RunResult& result);

void show_hook_message(const Event& event);

}  // namespace tenter::app
