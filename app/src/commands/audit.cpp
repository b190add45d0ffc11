#include <boost/algorithm/string/predicate.hpp>
#include <fmt/format.h>

#include <tenter/hooks/hook.hpp>

#include "commands/audit_search.hpp"
#include "commands/evidence.hpp"
#include "commands/stored_sessions.hpp"
#include "flags/time_flag.hpp"
#include "program/exit_code.hpp"
#include "terminal/screen.hpp"
#include "terminal/timeline.hpp"

namespace tenter::app {
namespace {

std::optional<Outcome> outcome_named(const std::string& name) {
  if (name.empty()) return std::nullopt;
  for (const Outcome outcome : {Outcome::ok, Outcome::error, Outcome::skipped, Outcome::denied,
                                Outcome::cancelled, Outcome::unknown}) {
    if (boost::algorithm::iequals(name, to_string(outcome))) return outcome;
  }
  throw UsageError{fmt::format(
      "\"{}\" is not an outcome. Use ok, error, skipped, denied, cancelled or unknown.", name)};
}

bool has_conditions(const AuditFilter& filter) {
  return filter.outcome || filter.step || filter.since || filter.until ||
         !(filter.tool + filter.path + filter.host + filter.decided_by + filter.hook + filter.text)
              .empty();
}

}  // namespace

int audit_command(const AuditRequest& request) {
  const AuditFilter filter{.tool = request.tool,
                           .outcome = outcome_named(request.outcome),
                           .path = request.path,
                           .step = request.step > 0 ? std::optional{request.step} : std::nullopt,
                           .since = parse_time_flag("--since", request.since),
                           .until = parse_time_flag("--until", request.until, Edge::end),
                           .host = request.host,
                           .decided_by = request.decided_by,
                           .hook = request.hook,
                           .text = request.text};
  try {
    before_tool("filter", [](const BeforeToolContext& /*call*/) {}, {.matcher = request.tool});
  } catch (const std::invalid_argument&) {
    throw UsageError{
        fmt::format("--tool: \"{}\" is neither a tool's name nor a regular expression. Write a "
                    "name such as run_command.",
                    request.tool)};
  }
  if (const auto exit_code = evidence_command(request, filter)) return *exit_code;
  if (request.all) return search_sessions(request, filter);
  StoredSessions stored{request.session};
  const auto root = stored.find_root(request.session.id);
  SessionSummary session = root ? root->first : stored.find(request.session);
  AuditTrail trail = stored.loop.run(stored.journal.audit(session.session_id, filter));
  if (root) {
    session.session_id += root->second;
    trail.notes.clear();
    std::erase_if(trail.calls,
                  [&](const AuditEntry& call) { return call.session_id != session.session_id; });
    if (trail.calls.empty() && trail.damage.empty() && !has_conditions(filter)) {
      throw UsageError{fmt::format("no subagent {} has made a call. See tenter audit {}.",
                                   session.session_id, root->first.session_id)};
    }
  }
  if (trail.calls.empty()) print_tool_hint(request.tool);
  print_trail(request, filter, session, std::move(trail));
  return exit_success;
}

void print_trail(const AuditRequest& request, const AuditFilter& filter,
                 const SessionSummary& session, AuditTrail trail) {
  if (request.json) {
    for (const AuditEntry& call : trail.calls) {
      json::object line = to_json(call);
      if (request.full) line["result"] = call.result;
      Screen::out().write_json(line);
    }
  } else {
    if (has_conditions(filter)) trail.notes.clear();
    print_timeline(session, trail, request.full);
  }
  if (!trail.damage.empty()) {
    throw std::runtime_error{
        fmt::format("the trail stops early, because {}; compare it with a backup", trail.damage)};
  }
}

}  // namespace tenter::app
