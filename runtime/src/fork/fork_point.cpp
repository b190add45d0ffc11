#include "fork/fork_point.hpp"

#include <fmt/format.h>

#include "session/session_state.hpp"

namespace tenter {
namespace {

/// Files are stamped by a clock that lags by up to one tick of the kernel's.
constexpr std::int64_t clock_lag = 10'000'000;

/// The step after the latest whose calls all have results.
int next_step_of(std::span<const Record> records) {
  int steps = 0;
  std::size_t open_calls = 0;
  for (const Record& record : records) {
    if (const auto* reply = record.as<record::Replied>()) {
      ++steps;
      open_calls = reply->message->calls.size();
    }
    if (record.as<record::Result>()) --open_calls;
  }
  return open_calls == 0 ? steps + 1 : steps;
}

std::set<int> writing_steps_in(std::span<const Record> records) {
  std::set<int> steps;
  for (int step = 0; const Record& record : records) {
    if (record.as<record::Replied>()) ++step;
    const auto* changed = record.unwrapped().second.as<record::Changed>();
    if (changed && !changed->paths.empty()) steps.insert(step);
  }
  return steps;
}

void relocate(std::vector<SeenFile>& files, const PathMap& paths) {
  for (SeenFile& file : files) file.path = paths.relocated(file.path);
}

/// Messages stay as they are, since a provider's signatures and caches depend on their bytes.
void relocate(Record& record, const PathMap& paths) {
  if (auto* asked = std::get_if<record::Asked>(&record.body)) relocate(asked->seen, paths);
  if (auto* result = std::get_if<record::Result>(&record.body)) relocate(result->seen, paths);
  if (auto* prompt = std::get_if<record::Prompt>(&record.body)) {
    constexpr std::string_view rules = "rules ";
    for (record::Part& part : prompt->parts) {
      if (part.source.starts_with(rules))
        part.source = std::string{rules} + paths.relocated(part.source.substr(rules.size()));
    }
  }
}

}  // namespace

ForkPoint::ForkPoint(std::string session_id, std::span<const Record> records,
                     std::optional<int> to_step)
    : session{std::move(session_id)},
      step{to_step.value_or(next_step_of(records))},
      time{file_time_of(std::chrono::system_clock::now())},
      opened{file_time_of(records.front().time)},
      began{time},
      writing_steps{writing_steps_in(records)} {
  if (const int last = next_step_of(records); step < 1 || step > last) {
    throw std::invalid_argument{fmt::format(
        "the session cannot be forked before step {}; choose one from 1 to {}", step, last)};
  }
  for (int at = 0; const Record& record : records) {
    if (record.as<record::Replied>()) {
      began = std::min(began, file_time_of(record.time));
      if (++at == step) time = file_time_of(record.time);
    }
    if (at == step) break;
    ++length;
    if (const auto* result = record.unwrapped().second.as<record::Result>()) {
      for (const SeenFile& file : result->seen) seen_files.insert(file.path);
    }
  }
  writing_steps.erase(writing_steps.begin(), writing_steps.lower_bound(step));
  add_calls(records);
}

/// Calls that may write take turns, also those of child sessions.
void ForkPoint::add_calls(std::span<const Record> records) {
  std::optional<std::pair<int, std::size_t>> writer;
  std::int64_t start = 0;
  std::int64_t previous = 0;
  for (const Record& stored : records) {
    const auto& [child, record] = stored.unwrapped();
    const std::int64_t now = file_time_of(stored.time);
    if (const auto* intent = record.as<record::Intent>(); intent && intent->may_write) {
      writer = {child, intent->index};
      start = now - clock_lag;
      calls.ends[start] = INT64_MAX;
    } else if (const auto* result = record.as<record::Result>();
               result && writer == std::pair{child, result->index}) {
      writer.reset();
      calls.ends[start] = now;
    } else if (record.as<record::Forked>()) {
      // The original's later calls may have set the times of files that it was given.
      calls.ends[previous] = now;
    }
    previous = now;
  }
}

std::vector<Record> records_of_fork(std::vector<Record> records, const ForkPoint& point,
                                    const PathMap& paths, std::vector<std::string> notes) {
  records.resize(point.length);
  SessionState state;
  for (Record& record : records) {
    state.apply(record);
    relocate(record, paths);
  }
  // A host numbers the fork's messages from 1 again.
  std::erase_if(records, [](const Record& record) {
    return record.as<record::Moved>() || record.as<record::Took>();
  });

  record::Opened opened = state.opened;
  opened.workspace = paths.destination();
  opened.forked_from = point.session;
  records.front() = {std::move(opened)};
  if (state.is_in_run) {
    const Budget& budget = state.run.budget;
    records.push_back(
        {record::RunFinished{
             RunStatus::cancelled, budget.steps, budget.usage, {}, EndReason::cancelled},
         records.back().time});
  }
  records.push_back(
      {record::Forked{point.session, point.step, state.opened.workspace, std::move(notes)}});
  return records;
}

}  // namespace tenter
