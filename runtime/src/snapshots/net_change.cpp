#include "snapshots/net_change.hpp"

#include <map>
#include <set>

#include <fmt/format.h>

#include <tenter/journal/journal.hpp>

namespace tenter {

std::vector<NetChange> net_changes(std::span<const ChangeSet> sets) {
  std::map<std::string_view, NetChange> by_path;
  for (const ChangeSet& set : sets) {
    for (const FileChange& change : set.changes) {
      const auto [found, is_first] = by_path.try_emplace(change.path, NetChange{change});
      if (is_first) continue;
      NetChange& net = found->second;
      net.interleaved |= net.after != change.before;
      net.late |= change.late;
      net.after = change.after;
    }
  }
  std::vector<NetChange> changes;
  for (auto& [path, net] : by_path) {
    if (net.before != net.after) changes.push_back(std::move(net));
  }
  return changes;
}

WritingHistory::WritingHistory(std::span<const Record> records) {
  for (const Record& record : records) {
    if (const auto* opened = record.as<record::Opened>()) workspace = opened->workspace;
    if (record.as<record::Replied>()) ++steps;
    if (const auto* intent = record.as<record::Intent>(); intent && intent->may_write) {
      writing_calls.emplace_back(steps, static_cast<int>(intent->index));
    }
    if (record.as<record::Deleted>()) {
      throw JournalError{JournalError::Kind::not_found,
                         "the session was deleted, and its snapshots with it"};
    }
  }
}

std::vector<int> WritingHistory::uncovered_steps(std::span<const ChangeSet> sets, int first,
                                                 int last) const {
  std::set<std::pair<int, int>> covered;
  for (const ChangeSet& set : sets) covered.emplace(set.author.step, set.author.call);
  std::set<int> uncovered;
  for (const auto& call : writing_calls) {
    if (call.first >= first && call.first <= last && !covered.contains(call))
      uncovered.insert(call.first);
  }
  return {uncovered.begin(), uncovered.end()};
}

void WritingHistory::require_step(int step) const {
  if (step >= 1 && step <= std::max(steps, 1)) return;
  throw std::invalid_argument{
      fmt::format("the session has no step {}; choose one from 1 to {}", step, steps)};
}

}  // namespace tenter
