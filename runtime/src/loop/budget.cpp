#include "loop/budget.hpp"

#include <boost/container_hash/hash.hpp>
#include <fmt/format.h>

#include <tenter/io/text.hpp>
#include <tenter/runtime/run_agent.hpp>

namespace tenter {
namespace {

constexpr std::size_t bytes_per_token = 4;

/// The same for the same arguments in any order.
std::size_t fingerprint(const Invocation& call) {
  std::size_t hash = std::hash<json::object>{}(call.args());
  boost::hash_combine(hash, call.tool());
  return hash;
}

}  // namespace

void Budget::count_reply(const Reply& reply, std::size_t request_bytes) {
  ++steps_;
  cut_off_replies_ = reply.call_cut_off && reply.message.calls.empty() ? cut_off_replies_ + 1 : 0;
  count_tokens(reply, request_bytes);
}

void Budget::count_tokens(const Reply& reply, std::size_t request_bytes) {
  if (reply.usage) {
    count_usage(*reply.usage);
  } else {
    const std::size_t bytes = request_bytes + reply.message.text.size();
    estimated_tokens_ += static_cast<std::int64_t>(bytes / bytes_per_token);
  }
}

void Budget::count_call(const Invocation& call, Outcome outcome) {
  if (outcome != Outcome::ok) {
    Streak& streak = streaks_[fingerprint(call)];
    // Twins in one reply are one try: the model has seen no refusal in between.
    if (streak.last_step == call.step()) return;
    streak = {call.tool(), streak.tries + 1, call.step(), outcome != Outcome::error};
  } else if (!streaks_.empty()) {
    streaks_.erase(fingerprint(call));
    // A test that fails again after an edit is progress. A refusal is not undone by an edit.
    if (!call.effects().may_write()) return;
    std::erase_if(streaks_, [](const auto& entry) { return !entry.second.refused; });
  }
}

std::optional<std::string> Budget::exhausted(const Limits& limits) const {
  for (const auto& [fingerprint, streak] : streaks_) {
    if (streak.tries < limits.max_repeats) continue;
    return fmt::format(
        "the model made the same refused or failing {} call {} times; see why it "
        "fails, or reword the task",
        preview(streak.tool), streak.tries);
  }
  if (cut_off_replies_ > 0 && cut_off_replies_ >= limits.max_repeats) {
    return fmt::format(
        "the model's output limit cut off its call {} times in a row; raise that "
        "limit, or split the task",
        cut_off_replies_);
  }
  if (steps_ >= limits.max_steps) {
    return fmt::format("the run reached its limit of {} steps; raise the step limit to go further",
                       limits.max_steps);
  }
  if (tokens() >= limits.token_budget) {
    return fmt::format("the run used its budget of {} tokens; raise the token budget to go further",
                       limits.token_budget);
  }
  return std::nullopt;
}

}  // namespace tenter
