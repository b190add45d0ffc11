#include "session/paused_resources.hpp"

#include "session/session.hpp"

namespace tenter {
namespace {

constexpr Duration max_idle_time = std::chrono::hours{1};

}  // namespace

void PausedResources::keep(const Session& session) {
  drop(session.id());
  entries_.push_back({session.resources(), session.background(), session.paused_children,
                      session.state().history.size(), deadline_after(max_idle_time)});
  for (const TreeCall& call : session.state().open_calls_under()) {
    if (call.awaits_answer()) entries_.back().approval = call.open().question->id;
    if (call.open().waits_for_client()) entries_.back().approval = call.open().start->wait_id;
  }
  by_session_.emplace(session.id(), std::prev(entries_.end()));
  drop_idle();
}

void PausedResources::restore(Session& session) {
  const auto found = by_session_.find(session.id());
  if (found == by_session_.end()) return;
  if (found->second->messages == session.state().history.size()) {
    session.adopt(found->second->resources);
    session.resources()->background = found->second->background;
    session.paused_children = found->second->children;
  }
  drop(session.id());
}

void PausedResources::drop(std::string_view session) {
  const auto found = by_session_.find(session);
  if (found == by_session_.end()) return;
  entries_.erase(found->second);
  by_session_.erase(found);
}

std::map<std::string, std::string> PausedResources::with_commands() const {
  std::map<std::string, std::string> approvals;
  for (const Entry& entry : entries_) {
    if (entry.background) approvals.emplace(entry.resources->id, entry.approval);
  }
  return approvals;
}

void PausedResources::drop(std::string_view session, std::string_view approval) {
  const auto found = by_session_.find(session);
  if (found != by_session_.end() && found->second->approval == approval) drop(session);
}

void PausedResources::drop_all() {
  by_session_.clear();
  entries_.clear();
}

void PausedResources::drop_idle() {
  while (!entries_.empty() &&
         (entries_.size() > capacity_ || entries_.front().expiry <= Clock::now()))
    drop(entries_.front().resources->id);
}

}  // namespace tenter
