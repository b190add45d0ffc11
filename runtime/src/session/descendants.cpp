#include "session/session_state.hpp"

// The part of a root session's fold that follows its child sessions.

namespace tenter {

const SessionState* SessionState::state_of(int child) const {
  if (child == 0) return this;
  if (!descendants || !descendants->open.contains(child)) return nullptr;
  return &descendants->open.at(child).state;
}

std::string SessionState::agent_of(int child) const {
  return child != 0 && state_of(child) ? descendants->open.at(child).agent : "";
}

std::vector<TreeCall> SessionState::open_calls_under(int child) const {
  std::vector<TreeCall> calls;
  const SessionState* state = state_of(child);
  for (std::size_t index = 0; state && index < state->open_calls.size(); ++index) {
    calls.push_back({child, state, index});
    if (const int below = state->open_calls[index].child; below != 0)
      std::ranges::copy(open_calls_under(below), std::back_inserter(calls));
  }
  return calls;
}

void SessionState::track_children(const SessionState& parent, const Record& record) {
  if (const auto* intent = record.as<record::Intent>(); intent && intent->child) {
    if (!descendants) descendants = std::make_unique<Descendants>();
    descendants->latest = *intent->child;
    Descendants::Child& child = descendants->open[*intent->child];
    child.agent = intent->agent;
    child.state.root_ = this;
    ++run.children;
  }
  if (const auto* result = record.as<record::Result>(); result && descendants)
    descendants->open.erase(parent.open_calls.at(result->index).child);
}

void SessionState::on(const record::Nested& nested) {
  const Record& record = *nested.record;
  if (const auto* granted = record.as<record::Granted>()) return on(*granted);
  if (const auto* halted = record.as<record::Halted>()) return on(*halted);
  if (!state_of(nested.child)) return;  // A hook can report after the child's end.

  Descendants::Child& child = descendants->open.at(nested.child);
  record::Spent spent{.estimated_tokens = -child.state.total_tokens};
  track_children(child.state, record);
  child.state.fold(record);
  if (const auto* own = record.as<record::Spent>()) spent.usage = own->usage;
  if (const auto* reply = record.as<record::Replied>()) {
    spent.usage = reply->usage.value_or(Usage{});
    child.first_call = descendants->calls;
    descendants->calls += static_cast<int>(reply->message->calls.size());
  }
  spent.estimated_tokens +=
      child.state.total_tokens - spent.usage.input_tokens - spent.usage.output_tokens;
  on(spent);
}

}  // namespace tenter
