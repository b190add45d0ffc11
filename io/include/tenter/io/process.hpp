#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <tenter/io/task.hpp>

namespace tenter {

struct InputFeed;
struct Supervision;

/// Receives output as it arrives. Returning false ends the process.
using OutputSink = std::function<bool(std::string_view)>;

struct ProcessOptions {
  /// No shell is involved. A first word without a slash is looked up on `PATH`.
  std::vector<std::string> command;
  std::filesystem::path directory = ".";
  /// The whole environment, as `NAME=value`, such as `allow_listed_environment()`.
  std::vector<std::string> environment;
  /// Covers starting, writing and reading.
  Duration timeout = std::chrono::minutes{1};
  /// All of stdin. The process need not read it.
  std::string input;
  /// In place of `input`, for a program that Tenter itself talks to.
  InputFeed* feed = nullptr;
  OutputSink on_stdout;
  /// Left empty, stderr is merged into stdout, in order.
  OutputSink on_stderr;
  /// For Tenter's own tools.
  const Supervision* supervision = nullptr;
};

struct ProcessResult {
  enum class Ending { exited, signalled, timed_out, stopped_by_sink, cancelled, over_limit };

  Ending ending;
  /// The exit status or the signal's number.
  int code = 0;

  [[nodiscard]] bool succeeded() const { return ending == Ending::exited && code == 0; }
};

/// For messages: "exit code 2", "timed out".
std::string describe(const ProcessResult& result);

/// Runs a program in a session of its own. However it ends, cancellation included, everything
/// in that session has been killed on return. Throws `std::system_error` if it cannot start. A
/// timeout and a cancellation are results, and throw nothing.
Task<ProcessResult> run_process(ProcessOptions options);

struct ProcessOutput : ProcessResult {
  /// As UTF-8.
  std::string out;
  std::string err;
};

/// `run_process`, with sinks that collect stdout and stderr. A program that writes more than
/// `max_bytes` to either is ended, as `stopped_by_sink`.
Task<ProcessOutput> capture_process(ProcessOptions options,
                                    std::size_t max_bytes = std::size_t{1} << 20U);

}  // namespace tenter
