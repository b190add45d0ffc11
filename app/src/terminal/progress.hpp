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

 private:
  void show_message(const Message& message);
  void show_start(const Invocation& call);
  void show_finish(const Event& event);
  void show_ending(const RunResult& result);

  std::map<std::string, std::chrono::steady_clock::time_point> started_;
  std::string last_started_;
  bool line_open_ = false;
  bool streamed_ = false;
};

Colour colour_of(Outcome outcome);
/// `ok 3 ms`, `skipped by risk_guard <1 ms`.
std::string describe_outcome(const CallResult& result, Duration took);
/// What a person wants to see of a result, after two spaces: why it failed, or a hook's closing
/// note.
std::string remark_on(const Event& event);
/// `completed after 3 steps, 900 tokens (600 cached)`.
std::string describe_ending(const RunResult& result);

void show_hook_message(const Event& event);

}  // namespace tenter::app
