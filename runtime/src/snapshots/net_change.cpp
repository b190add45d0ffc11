#include "snapshots/net_change.hpp"

#include <map>
#include <set>

#include <fmt/format.h>

#include <tenter/journal/journal.hpp>

#include "snapshots/git_paths.hpp"

namespace tenter {
namespace {

/// The identities of what the set replaces, but for the files that the session had made.
std::set<std::string_view> users_versions_in(const ChangeSet& set, const Originals& originals) {
  std::set<std::string_view> versions;
  for (const FileChange& change : set.changes) {
    if (change.is_replaceable() || !change.before.has_object()) continue;
    const auto known = originals.find(change.path);
    if (known == originals.end() || known->second.original.existed)
      versions.insert(change.before.identity());
  }
  return versions;
}

}  // namespace

std::vector<NetChange> net_changes(std::span<const ChangeSet> sets) {
  std::map<std::string_view, NetChange> by_path;
  for (const ChangeSet& set : sets) {
    for (const FileChange& change : set.changes) {
      const auto [found, is_first] = by_path.try_emplace(change.path, NetChange{change});
      if (is_first) continue;
      NetChange& net = found->second;
      net.interleaved |= net.after != change.before;
      net.late |= change.late;
      net.generated = std::max(net.generated, change.generated);
      net.after = change.after;
    }
  }
  std::vector<NetChange> changes;
  for (auto& [path, net] : by_path) {
    if (net.before != net.after) changes.push_back(std::move(net));
  }
  return changes;
}

Originals originals_in(const Store& store, std::span<const ChangeSet> sets) {
  Originals originals;
  for (const ChangeSet& set : sets) {
    // A file that was moved is new in name only.
    const std::set<std::string_view> gone = users_versions_in(set, originals);
    for (const FileChange& change : set.changes) {
      if (change.is_replaceable() || is_git_object(change.path)) continue;
      const auto [entry, is_first] = originals.try_emplace(change.path);
      const bool was_moved = change.after.has_object() && change.after.size > 0 &&
                             !change.before.exists() && gone.contains(change.after.identity());
      if (is_first || was_moved || entry->second.latest != change.before)
        entry->second.original = original_of(store, was_moved ? change.after : change.before);
      entry->second.latest = change.after;
    }
  }
  return originals;
}

Original original_of(const Store& store, const FileState& state) {
  return {state.exists(),
          state.is_blob() ? state.content : "",
          {state.mode, state.size, state.has_object() ? store.file_of(state) : ""}};
}

WritingHistory::WritingHistory(std::span<const Record> records) {
  for (const Record& record : records) {
    if (const auto* opened = record.as<record::Opened>()) workspace = opened->workspace;
    if (const auto* moved = record.as<record::Moved>()) workspace = moved->workspace;
    if (record.as<record::Replied>()) ++steps;
    const auto& [child, own] = record.unwrapped();
    // No change set has that place, so a child's doubtful call stays so.
    const auto doubt = [&, is_childs = child != 0](std::size_t index) {
      doubtful_calls.emplace_back(steps,
                                  is_childs ? Author::subagents - 1 : static_cast<int>(index));
    };
    if (const auto* intent = own.as<record::Intent>(); intent && intent->may_write) {
      has_written = true;
      if (!intent->is_tracked) doubt(intent->index);
    }
    if (const auto* changed = own.as<record::Changed>(); changed && !changed->error.empty())
      doubt(changed->index);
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
  for (const auto& call : doubtful_calls) {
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
