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

 private:
  void end_streamed_line();
  void show_message(const Message& message);
  void show_start(const Invocation& call);
  void show_finish(const Invocation& call, const CallResult& result);
  void show_ending(const RunResult& result);

  std::map<std::string, std::chrono::steady_clock::time_point> started_;
  std::string last_started_;
  bool line_open_ = false;
  bool streamed_ = false;
};

Colour colour_of(Outcome outcome);

}  // namespace tenter::app
