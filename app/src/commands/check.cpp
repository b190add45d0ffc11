#include <cstdio>

#include <boost/json/parse.hpp>

#include <tenter/io/text.hpp>

#include "commands/dry_run.hpp"
#include "commands/policy_commands.hpp"
#include "input/field.hpp"
#include "input/json_file.hpp"
#include "program/exit_code.hpp"
#include "terminal/screen.hpp"

namespace tenter::app {
namespace {

constexpr std::size_t max_line_bytes = std::size_t{16} << 20U;

/// Reads no further than the line's end, so that a program can converse with us.
bool read_line(std::string& line) {
  line.clear();
  for (int byte = std::getchar(); byte != '\n'; byte = std::getchar()) {
    if (byte == EOF) return !line.empty();
    if (byte == 0) throw UsageError{"stdin is UTF-16 or binary; save it as UTF-8"};
    line += static_cast<char>(byte);
    if (line.size() > max_line_bytes)
      throw UsageError{"a line of stdin is larger than 16 MiB; give one call a line"};
  }
  return true;
}

struct Answer {
  CheckedCall checked;
  json::object json;
};

Answer answer_to(DryRun& dry_run, const std::string& tool, const json::object& args) {
  json::array failures;
  const CheckedCall checked = dry_run.check(tool, args, [&](const HookReport& hook) {
    if (hook.error.empty()) return;
    failures.push_back({{"name", hook.name}, {"error", to_utf8(std::string{hook.error})}});
  });
  json::object answer{{"decision", to_string(checked.action)},
                      {"decided_by", checked.decided_by},
                      {"reason", to_utf8(checked.reason)}};
  if (checked.call.args() != args) answer["args"] = checked.call.args();
  if (checked.substituted) answer["substitute"] = true;
  if (!failures.empty()) answer["failed_hooks"] = std::move(failures);
  return {checked, std::move(answer)};
}

json::object answer_to_line(DryRun& dry_run, std::string_view line, const std::string& place) {
  const json::value document = parse_json(line, place);
  const Field call{document, place};
  call.reject_misspelt({"tool", "args"});
  const auto args = call.find("args");
  return answer_to(dry_run, call.at("tool").text(), args ? args->object() : json::object{}).json;
}

int check_stdin(const CheckRequest& request) {
  DryRun dry_run{request.settings};
  int exit_code = exit_success;
  std::string line;
  for (std::size_t number = 1; !Screen::out().broken() && read_line(line); ++number) {
    if (line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
    if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
    try {
      Screen::out().write_json(
          answer_to_line(dry_run, line, fmt::format("call on line {}", number)));
    } catch (const UsageError& error) {
      // It gets its line too, so that the answers stay in step with the calls.
      const std::string reason = to_utf8(
          fmt::format(R"({}. Give one {{"tool": NAME, "args": {{…}}}} a line.)", error.what()));
      Screen::out().write_json({{"decision", "deny"}, {"decided_by", "input"}, {"reason", reason}});
      report_error(reason);
      exit_code = exit_usage;
    }
  }
  return exit_code;
}

/// What `check` would have said of the call at the time; empty if it was never judged.
std::string_view past_decision(const AuditEntry& call) {
  using enum Decider;
  // What was made of its changes is not judged again, so it says nothing of the call itself.
  const auto objected = [](const HookTrace& hook) {
    return hook.timing == Timing::before_apply && hook.verdict != "proceed";
  };
  if (!call.rejected.empty() || std::ranges::any_of(call.hooks, objected)) return {};
  if (call.needed_approval) return "ask";
  if (call.decider == none || call.decider == cancellation || call.decider == journal) return {};
  if (call.decider == hook && call.outcome == Outcome::cancelled) return {};
  if (call.outcome == Outcome::skipped) return "skip";
  const bool was_refused = call.decider == validation || call.decider == workspace;
  return was_refused || call.outcome == Outcome::denied ? "deny" : "allow";
}

bool differs(const CheckedCall& checked, const AuditEntry& call) {
  const std::string_view was = past_decision(call);
  // `dontAsk` denies what would otherwise be asked, and so does a run with nobody to ask.
  const bool same_denial = checked.action == CheckedCall::Action::deny && checked.needed_approval &&
                           call.needed_approval && call.outcome == Outcome::denied &&
                           call.decider != Decider::approver;
  if (was.empty() || same_denial) return false;
  return to_string(checked.action) != was || checked.call.args() != call.args;
}

int check_session(const CheckRequest& request) {
  const RecordedCalls recorded = read_recorded_calls(request.settings, request.session);
  DryRun dry_run{request.settings, recorded};
  std::size_t changed = 0;
  for (const AuditEntry& call : recorded.trail.calls) {
    const json::object& requested = call.requested_args ? *call.requested_args : call.args;
    auto [checked, answer] = answer_to(dry_run, call.tool, requested);
    // What a subagent's definition has denied, no policy can allow.
    const bool is_restricted =
        call.decided_by.starts_with("agent:") && call.decider == Decider::rule;
    if (is_restricted)
      answer = {{"decision", "deny"}, {"decided_by", call.decided_by}, {"reason", call.result}};
    if (call.origin)
      answer.insert({{"agent", call.origin->agent}, {"session_id", call.session_id}});
    const bool is_changed = !is_restricted && differs(checked, call);
    dry_run.grant(call.granted);
    for (const auto& [key, value] : checked.values) checked.call.session_values().set(key, value);
    changed += is_changed ? 1 : 0;
    answer = dry_run.policy().hooks().redacted_args(answer);
    answer.insert({{"changed", is_changed},
                   {"was", past_decision(call)},
                   {"outcome", to_string(call.outcome)},
                   {"step", call.step},
                   {"call_id", call.call_id},
                   {"tool", call.tool},
                   {"args_preview", call.args_preview}});
    if (is_changed || !request.only_changed) Screen::out().write_json(answer);
  }
  Screen::err().write(fmt::format("{} of {} calls would be decided differently.\n", changed,
                                  recorded.trail.calls.size()));
  return exit_success;
}

}  // namespace

int check_command(const CheckRequest& request) {
  return request.session.empty() ? check_stdin(request) : check_session(request);
}

}  // namespace tenter::app
