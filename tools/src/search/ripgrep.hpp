#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <tenter/io/process.hpp>
#include <tenter/io/task.hpp>
#include <tenter/tools/workspace.hpp>

namespace tenter {

struct RipgrepQuery {
  std::vector<std::string> arguments;
  /// One of those in `ripgrep_output.hpp`.
  OutputSink on_output;
  Duration timeout = std::chrono::minutes{1};
  std::function<Task<ProcessResult>(ProcessOptions)> run = run_process;
};

struct RipgrepResult {
  /// Worded for the model; empty if it had none.
  std::string complaint;
  bool timed_out = false;
};

/// Runs ripgrep under `start`, in path order, over what `.gitignore` leaves: hidden files too, but
/// not `.git`, and through no symlink.
Task<RipgrepResult> run_ripgrep(const ResolvedPath& start, RipgrepQuery query);

}  // namespace tenter
