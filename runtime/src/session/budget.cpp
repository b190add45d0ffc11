#include "session/budget.hpp"

#include <boost/container_hash/hash.hpp>
#include <fmt/format.h>

#include <tenter/io/text.hpp>
#include <tenter/runtime/run_agent.hpp>

#include "core/calls.hpp"

namespace tenter {
namespace {

constexpr std::size_t bytes_per_token = 4;

/// The same for the same arguments in any order.
std::size_t hash_of(const Budget::Call& call) {
  std::size_t hash = std::hash<json::object>{}(arguments_of(call.args));
  boost::hash_combine(hash, std::hash<std::string_view>{}(call.tool));
  return hash;
}

}  // namespace

std::int64_t tokens_in(std::size_t bytes) {
  return static_cast<std::int64_t>(bytes / bytes_per_token);
}

record::Spent tokens_of(const std::optional<Usage>& usage, std::size_t bytes) {
  if (usage) return {*usage};
  return {{}, tokens_in(bytes)};
}

void Budget::count_reply(const record::Replied& reply) {
  ++steps;
  cut_off_replies = reply.call_cut_off && reply.message->calls.empty() ? cut_off_replies + 1 : 0;
}

void Budget::count_call(const Call& call) {
  if (call.outcome != Outcome::ok) {
    Streak& streak = streaks[hash_of(call)];
    // Twins in one reply are one try: the model has seen no refusal in between.
    if (streak.last_step == call.step) return;
    streak = {std::string{call.tool}, streak.tries + 1, call.step, call.outcome != Outcome::error};
  } else if (!streaks.empty()) {
    streaks.erase(hash_of(call));
    // A test that fails again after an edit is progress. A refusal is not undone by an edit.
    if (!call.may_write) return;
    std::erase_if(streaks, [](const auto& entry) { return !entry.second.refused; });
  }
}

std::optional<Ending> Budget::exhausted(const Limits& limits) const {
  for (const auto& [hash, streak] : streaks) {
    if (streak.tries < limits.max_repeats) continue;
    return Ending{EndReason::repeats,
                  fmt::format("the model made the same refused or failing {} call {} times; see "
                              "why it fails, or reword the task",
                              preview(streak.tool), streak.tries)};
  }
  if (cut_off_replies > 0 && cut_off_replies >= limits.max_repeats) {
    return Ending{EndReason::output_limit,
                  fmt::format("the model's output limit cut off its call {} times in a row; raise "
                              "that limit, or split the task",
                              cut_off_replies)};
  }
  if (steps >= limits.max_steps) {
    return Ending{
        EndReason::max_steps,
        fmt::format("the run reached its limit of {} step{}; raise the step limit to go further",
                    limits.max_steps, limits.max_steps == 1 ? "" : "s")};
  }
  return out_of_tokens(limits);
}

std::optional<Ending> Budget::out_of_tokens(const Limits& limits) const {
  if (usage.input_tokens + usage.output_tokens + estimated_tokens >= limits.token_budget) {
    return Ending{
        EndReason::token_budget,
        fmt::format("the run used its budget of {} tokens; raise the token budget to go further",
                    limits.token_budget)};
  }
  return std::nullopt;
}

}  // namespace tenter
