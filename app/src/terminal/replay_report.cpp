#include "terminal/replay_report.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tenter/io/text.hpp>
#include <tenter/io/time_text.hpp>

#include "terminal/screen.hpp"

namespace tenter::app {
namespace {

using Stage = Comparison::Stage;

constexpr std::size_t max_listed_paths = 100;
constexpr std::size_t max_call_characters = 300;

std::string_view name_of(Stage stage) {
  if (stage == Stage::call) return "call";
  return stage == Stage::changes ? "changes" : "connection";
}

/// The first that differs, and else the call's own. Null if there is none.
const Comparison* main_comparison(const ReplayedCall& call) {
  const auto found = std::ranges::find_if(call.comparisons, &Comparison::differs);
  if (found != call.comparisons.end()) return &*found;
  return call.comparisons.empty() ? nullptr : &call.comparisons.front();
}

std::span<const std::string> first_rejected(const PolicyDecision& decision) {
  return std::span{decision.rejected}.first(std::min(decision.rejected.size(), max_listed_paths));
}

json::object json_of(const Comparison& comparison) {
  const auto& [stage, was, now, differs, host] = comparison;
  json::object out{{"stage", name_of(stage)},      {"was", to_string(was.action)},
                   {"was_by", was.decided_by},     {"decision", to_string(now.action)},
                   {"decided_by", now.decided_by}, {"reason", now.reason}};
  if (differs && !was.reason.empty()) out["was_reason"] = preview(was.reason, max_call_characters);
  if (!host.empty()) out["host"] = host;
  if (const auto paths = first_rejected(now); !paths.empty()) {
    out["rejected"] = json::array(paths.begin(), paths.end());
    out["rejected_total"] = now.rejected.size();
  }
  return out;
}

std::string text_of(const Obstacle& obstacle) {
  return fmt::format("{}{}{}", obstacle.cause, obstacle.detail.empty() ? "" : ": ",
                     obstacle.detail);
}

json::object json_of(const ReplayedCall& call) {
  const Comparison* main = main_comparison(call);
  const bool differs = main && main->differs;
  json::object out{{"session_id", call.session_id},
                   {"step", call.step},
                   {"call_id", call.call_id},
                   {"timestamp", iso_timestamp(call.time)},
                   {"tool", call.tool},
                   {"args_preview", preview(json::serialize(call.args))},
                   {"outcome", call.outcome ? to_string(*call.outcome) : "pending"},
                   {"changed", differs}};
  if (!call.agent.empty()) out["agent"] = call.agent;
  if (call.obstacle) out["unjudged"] = text_of(*call.obstacle);
  if (call.obstacle && !differs) out["changed"] = nullptr;
  const json::object decisions =
      main ? json_of(*main) : json::object{{"was", ""}, {"decision", ""}};
  out.insert(decisions.begin(), decisions.end());
  if (call.new_args) out["args"] = *call.new_args;
  if (call.substituted) out["substitute"] = true;

  const auto append = [&](std::string_view key, json::object item) {
    out.emplace(key, json::array{}).first->value().get_array().emplace_back(std::move(item));
  };
  for (const Comparison& other : call.comparisons) {
    if (other.differs && &other != main) append("also", json_of(other));
  }
  for (const HookTrace& hook : call.hooks) {
    append("hooks", to_json(hook));
    if (!hook.error.empty()) append("failed_hooks", {{"name", hook.name}, {"error", hook.error}});
  }
  return out;
}

std::string text_of(const PolicyDecision& decision) {
  return fmt::format("{}{}", to_string(decision.action),
                     decision.decided_by.empty() ? "" : " by " + excerpt(decision.decided_by));
}

void print_text(const ReplayedCall& call) {
  Screen& out = Screen::out();
  const auto detail = [&](std::string_view label, std::string_view text) {
    out.write(fmt::format("  {}{}\n", out.paint(Colour::dim, fmt::format("{:<12}", label)), text));
  };
  out.write(fmt::format("{} {}\n",
                        out.paint(Colour::cyan, agent_mark(call.agent) + excerpt(call.tool)),
                        subject_of(call.args)));
  detail("where", fmt::format("session {}, step {}, {}, at {}", excerpt(call.session_id), call.step,
                              excerpt(call.call_id), iso_timestamp(call.time)));
  for (const auto& [stage, was, now, differs, host] : call.comparisons) {
    const std::string prefix = host.empty() ? "" : excerpt(host) + ": ";
    if (!differs) {
      detail(name_of(stage), prefix + text_of(now));
      continue;
    }
    detail(name_of(stage), fmt::format("{}was {}, now {}", prefix, text_of(was),
                                       out.paint(Colour::bold, text_of(now))));
    if (!now.rejected.empty())
      detail("rejected", excerpt(fmt::to_string(fmt::join(first_rejected(now), ", "))));
    if (!now.reason.empty()) detail("why", excerpt(now.reason, max_call_characters));
    if (now.reason.empty() && !was.reason.empty())
      detail("why then", excerpt(was.reason, max_call_characters));
  }
  if (call.new_args)
    detail("new args", excerpt(json::serialize(*call.new_args), max_call_characters));
  if (call.obstacle) detail("not judged", excerpt(text_of(*call.obstacle), max_call_characters));
}

}  // namespace

void ReplayReport::add(const ReplayedCall& call) {
  ++calls_;
  const Comparison* main = main_comparison(call);
  const bool differs = main && main->differs;
  if (differs) {
    ++changed_;
    const std::string_view was = to_string(main->was.action);
    const std::string_view now = to_string(main->now.action);
    ++by_change_[was == now ? "other arguments" : fmt::format("{} to {}", was, now)];
  } else if (call.obstacle) {
    ++unjudged_;
    Unjudged& group = by_cause_[call.obstacle->cause];
    if (group.calls++ == 0) {
      const std::string& detail = call.obstacle->detail;
      group.example = fmt::format("session {}, step {}{}{}", call.session_id, call.step,
                                  detail.empty() ? "" : ": ", detail);
    }
  }
  if (only_changed_ && !differs) return;
  if (as_json_ || !Screen::out().is_terminal()) return Screen::out().write_json(json_of(call));
  print_text(call);
}

void ReplayReport::add_session(std::size_t inherited_calls) {
  ++sessions_;
  inherited_ += inherited_calls;
}

void ReplayReport::add_damaged(const std::string& session_id, std::string_view damage) {
  ++damaged_;
  report_error(fmt::format("the session {} is damaged: {}; see tenter audit", session_id, damage));
}

json::object ReplayReport::summary() const {
  json::object changes;
  for (const auto& [change, calls] : by_change_) changes[change] = calls;
  json::array causes;
  for (const auto& [cause, group] : by_cause_)
    causes.push_back({{"cause", cause}, {"calls", group.calls}, {"example", group.example}});
  return {{"sessions", sessions_},        {"calls", calls_},
          {"changed", changed_},          {"unchanged", calls_ - changed_ - unjudged_},
          {"unjudged", unjudged_},        {"inherited", inherited_},
          {"damaged_sessions", damaged_}, {"changes", std::move(changes)},
          {"causes", std::move(causes)}};
}

void ReplayReport::print_summary() const {
  if (as_json_) Screen::out().write_json({{"summary", summary()}});
  std::string text =
      fmt::format("{} of {} calls would be decided differently.\n", changed_, calls_);
  for (const auto& [change, calls] : by_change_) text += fmt::format("  {}: {}\n", change, calls);
  if (unjudged_ > 0)
    text += fmt::format("{} could not be judged, in whole or in part.\n", unjudged_);
  for (const auto& [cause, group] : by_cause_) {
    text += fmt::format("  {}: {} (first in {})\n", cause, group.calls,
                        excerpt(group.example, max_call_characters));
  }
  if (damaged_ > 0)
    text += fmt::format("Damaged sessions, whose later calls are not counted: {}.\n", damaged_);
  if (inherited_ > 0)
    text += fmt::format("Calls that forks have from their originals, left out: {}.\n", inherited_);
  Screen::err().write(text);
}

}  // namespace tenter::app
