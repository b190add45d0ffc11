#include "loop/progress_reports.hpp"

#include <algorithm>
#include <map>

#include <tenter/io/cancellation.hpp>
#include <tenter/io/text.hpp>

#include "async/clock.hpp"
#include "log/log.hpp"
#include "permission/rule_book.hpp"
#include "snapshots/git_paths.hpp"
#include "snapshots/undo_plan.hpp"
#include "text/exception_text.hpp"

namespace tenter {
namespace {

constexpr Duration min_pause = std::chrono::milliseconds{200};
/// Redaction reads files, and is to take a small part of the time however many there are.
constexpr int pause_per_work = 4;

/// Half of a secret would not be recognised.
std::string whole_lines_of(std::string output) {
  output.resize(output.find_last_of("\r\n") + 1);
  return output;
}

/// All of it each time, since a secret can span lines. Nothing if it must not be shown.
Task<std::optional<std::string>> redacted(const RunContext& run, const Invocation& call,
                                          std::string output) {
  if (const auto& denied = detail::RuleBook::of(run.guard).denied_files)
    output = co_await denied->redact(call, output);
  co_return co_await run.hooks.redacted_output(call, std::move(output));
}

Task<> follow_output(const RunContext& run, const Invocation& call, const CommandContext& command) {
  const auto caller = co_await asio::this_coro::cancellation_state;
  Condition never_notified;
  std::string reported;
  Duration pause = min_pause;
  while (true) {
    co_await never_notified.wait(deadline_after(pause));
    if (is_cancelled(caller)) co_return;
    if (!command.output_so_far) continue;
    std::string output = whole_lines_of(command.output_so_far());
    if (output == reported) continue;
    reported = output;
    const auto start = Clock::now();
    const std::optional<std::string> shown = co_await redacted(run, call, std::move(output));
    if (!shown || is_cancelled(caller)) co_return;
    run.emit({.type = EventType::tool_output, .text = *shown, .call = &call});
    pause = std::max<Duration>(min_pause, (Clock::now() - start) * pause_per_work);
  }
}

Change::Kind kind_of(const FileChange& change) {
  if (!change.before.exists()) return Change::Kind::added;
  return change.after.exists() ? Change::Kind::modified : Change::Kind::deleted;
}

}  // namespace

Task<> report_output(const RunContext& run, Invocation call,
                     std::shared_ptr<CommandContext> command) {
  try {
    co_await interruptible(follow_output(run, call, *command));
  } catch (...) {
    // The result meets the same failure, if it lasts, and reports it.
    log_debug("a command's live output has stopped: {}", printable_line(current_exception_text()));
  }
}

std::vector<ChangedFile> changed_files_in(std::span<const FileChange> landed) {
  std::map<std::string, Change::Kind> kinds;
  for (const FileChange& change : landed) {
    if (change.is_only_folder() || is_git_bookkeeping(change.path)) continue;
    std::string name = reported_name(change);
    const Change::Kind kind = name == change.path ? kind_of(change) : Change::Kind::modified;
    kinds.try_emplace(std::move(name), kind);
  }
  std::vector<ChangedFile> files;
  files.reserve(kinds.size());
  for (const auto& [path, kind] : kinds) files.push_back({path, kind});
  return files;
}

}  // namespace tenter
