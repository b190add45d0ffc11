#include "fork/fork_point.hpp"

#include <fmt/format.h>

#include "session/session_state.hpp"

namespace tenter {
namespace {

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

/// Calls that may write take turns, also those of child sessions.
void note_writes(ForkPoint& point, std::span<const Record> later) {
  int step = point.step - 1;
  std::optional<std::pair<int, std::size_t>> writer;
  for (const Record& stored : later) {
    const auto& [child, record] = stored.unwrapped();
    const auto* intent = record.as<record::Intent>();
    const auto* result = record.as<record::Result>();
    const auto* changed = record.as<record::Changed>();
    if (stored.as<record::Replied>()) ++step;
    if (changed && !changed->paths.empty()) point.writing_steps.insert(step);
    if (intent && intent->may_write) {
      writer = {child, intent->index};
      point.calls.ends[file_time_of(stored.time)] = INT64_MAX;
    } else if (result && writer == std::pair{child, result->index}) {
      writer.reset();
      point.calls.ends.rbegin()->second = file_time_of(stored.time);
    }
  }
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
      began{time} {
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
  note_writes(*this, records.subspan(length));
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
    records.push_back({record::RunFinished{
        RunStatus::cancelled, budget.steps, budget.usage, {}, EndReason::cancelled}});
  }
  records.push_back(
      {record::Forked{point.session, point.step, state.opened.workspace, std::move(notes)}});
  return records;
}

}  // namespace tenter
