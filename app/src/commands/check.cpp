#include <cstdio>

#include <boost/json/parse.hpp>

#include <tenter/io/text.hpp>

#include "commands/policy_commands.hpp"
#include "commands/rehearsal.hpp"
#include "settings/field.hpp"
#include "settings/folders.hpp"
#include "settings/json_file.hpp"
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

json::object answer_to(Rehearsal& rehearsal, const std::string& tool, const json::object& args) {
  json::array failures;
  bool is_substituted = false;
  const CheckedCall checked = rehearsal.check(tool, args, [&](const HookReport& hook) {
    is_substituted = hook.verdict == "substitute";
    if (hook.error.empty()) return;
    failures.push_back({{"name", hook.name}, {"error", to_utf8(std::string{hook.error})}});
  });
  json::object answer{{"decision", to_string(checked.action)},
                      {"decided_by", checked.decided_by},
                      {"reason", to_utf8(checked.reason)}};
  if (checked.call.args() != args) answer["args"] = checked.call.args();
  if (is_substituted) answer["substitute"] = true;
  if (!failures.empty()) answer["failed_hooks"] = std::move(failures);
  return answer;
}

json::object answer_to_line(Rehearsal& rehearsal, std::string_view line, const std::string& place) {
  const json::value document = parse_json(line, place);
  const Field call{document, place};
  call.reject_misspelt({"tool", "args"});
  const auto args = call.find("args");
  return answer_to(rehearsal, call.at("tool").text(), args ? args->object() : json::object{});
}

int check_stdin(const CheckRequest& request) {
  Rehearsal rehearsal{request.settings, Workspace{workspace_named(request.settings.workspace)}};
  int exit_code = exit_success;
  std::string line;
  for (std::size_t number = 1; !Screen::out().broken() && read_line(line); ++number) {
    if (line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
    if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
    try {
      Screen::out().write_json(
          answer_to_line(rehearsal, line, fmt::format("call on line {}", number)));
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
  const std::string& by = call.decided_by;
  if (by.empty() || by == "cancellation" || by == "journal") return {};
  if (call.outcome == Outcome::skipped) return "skip";
  if (by == "user" || by == "editor" || by == "expiry" ||
      call.result.starts_with("Permission denied. The call needs approval"))
    return "ask";
  return call.outcome == Outcome::denied || by == "validation" || by == "workspace" ? "deny"
                                                                                    : "allow";
}

bool differs(const json::object& answer, const AuditEntry& call, const json::object& requested) {
  const std::string_view was = past_decision(call);
  const std::string_view reason = answer.at("reason").get_string();
  // `dontAsk` denies in the words of a question that found nobody.
  const bool same_denial =
      answer.at("decision") == "deny" && was == "ask" && call.result.ends_with(reason);
  if (was.empty() || same_denial) return false;
  const json::value* args = answer.if_contains("args");
  return answer.at("decision").get_string() != was ||
         (args ? args->get_object() : requested) != call.args;
}

int check_session(const CheckRequest& request) {
  const RecordedCalls recorded = read_recorded_calls(request.settings, request.session);
  Rehearsal rehearsal{request.settings, recorded.workspace};
  std::size_t changed = 0;
  for (const AuditEntry& call : recorded.calls) {
    const json::object& requested = call.requested_args ? *call.requested_args : call.args;
    json::object answer = answer_to(rehearsal, call.tool, requested);
    const bool is_changed = differs(answer, call, requested);
    changed += is_changed ? 1 : 0;
    answer = rehearsal.policy().hooks().redacted_args(answer);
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
                                  recorded.calls.size()));
  return exit_success;
}

}  // namespace

int check_command(const CheckRequest& request) {
  return request.session.empty() ? check_stdin(request) : check_session(request);
}

}  // namespace tenter::app
