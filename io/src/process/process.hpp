#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <tenter/io/task.hpp>

namespace tenter {

struct InputFeed;

/// Receives output as it arrives. Returning false ends the process.
using OutputSink = std::function<bool(std::string_view)>;

struct ProcessOptions {
  /// No shell is involved. A first word without a slash is looked up on `PATH`.
  std::vector<std::string> command;
  std::filesystem::path directory;
  /// The whole environment, as `NAME=value`.
  std::vector<std::string> environment;
  /// Covers starting, writing and reading.
  Duration timeout;
  /// All of stdin. The process need not read it.
  std::string input;
  /// In place of `input`, for a program that is talked to.
  InputFeed* feed = nullptr;
  OutputSink on_stdout;
  /// Left empty, stderr is merged into stdout, in order.
  OutputSink on_stderr;
  /// It starts a PID namespace, which takes a `GroupKiller` to end with our process.
  bool starts_namespace = false;
};

struct ProcessResult {
  enum class Ending { exited, signalled, timed_out, stopped_by_sink, cancelled };

  Ending ending;
  /// The exit status or the signal's number.
  int code = 0;

  [[nodiscard]] bool succeeded() const { return ending == Ending::exited && code == 0; }
};

/// For messages: "exit code 2", "timed out".
std::string describe(const ProcessResult& result);

/// Runs a program in a session of its own. However it ends, cancellation included, everything
/// in that session has been killed on return. Throws `std::system_error` if it cannot start.
Task<ProcessResult> run_process(ProcessOptions options);

}  // namespace tenter
