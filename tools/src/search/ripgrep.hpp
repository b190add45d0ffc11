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
  /// What ends one record of the output.
  char separator;
  /// Gets each record, which starts with a path relative to the workspace. False stops the search.
  std::function<bool(std::string_view)> on_record;
  std::function<Task<ProcessResult>(ProcessOptions)> run = run_process;
};

/// Runs ripgrep under `start`, in path order, over what `.gitignore` leaves: hidden files too, but
/// not `.git`, and through no symlink. Returns its complaint, if it had one.
Task<std::string> run_ripgrep(const ResolvedPath& start, RipgrepQuery query);

}  // namespace tenter
