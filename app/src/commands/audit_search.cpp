#include "commands/audit_search.hpp"

#include <fmt/format.h>

#include <tenter/io/text.hpp>
#include <tenter/tools/tool.hpp>

#include "commands/stored_sessions.hpp"
#include "core/matcher.hpp"
#include "core/standard_names.hpp"
#include "program/exit_code.hpp"
#include "search/index_check.hpp"
#include "terminal/screen.hpp"
#include "terminal/timeline.hpp"

namespace tenter::app {
namespace {

void print_json(const std::vector<FoundCall>& calls, bool full) {
  for (const FoundCall& found : calls) {
    json::object line = to_json(found);
    if (full) line["result"] = found.call.result;
    Screen::out().write_json(line);
  }
}

/// Gives the exit code.
int report_damaged(const std::map<std::string, std::string>& damaged) {
  for (const auto& [session, damage] : damaged) {
    report_error(
        fmt::format("calls of the session {} may be missing, because {}; compare it with a backup",
                    session, damage));
  }
  return damaged.empty() ? exit_success : exit_failure;
}

}  // namespace

int search_sessions(const AuditRequest& request, AuditFilter filter) {
  const SessionChoice& where = request.session;
  if (!where.id.empty())
    throw UsageError{"--all searches every session. Leave out either it or the session's id."};
  StoredSessions stored{where};
  AuditQuery query{.filter = std::move(filter),
                   .workspace = stored.require_named(where),
                   .after = request.after};
  std::map<std::string, std::string> damaged;
  std::size_t count = 0;
  do {
    query.limit = std::min(request.limit - count, AuditQuery::max_limit);
    AuditPage page = stored.loop.run(stored.journal.search(query));
    request.json ? print_json(page.calls, request.full)
                 : print_found_calls(page.calls, request.full, request.hook);
    count += page.calls.size();
    damaged.merge(page.damaged);
    query.after = std::move(page.next);
  } while (!query.after.empty() && count < request.limit && !Screen::out().broken());

  if (count == request.limit && !query.after.empty()) {
    Screen::err().write(fmt::format(
        "The search stopped at --limit {}. For older calls, raise it or add --after {}\n", count,
        printable_line(query.after)));
  } else if (count == 0 && !request.json) {
    Screen::err().write(fmt::format("No call in {} matches.\n", printable_line(stored.name())));
  }
  if (count == 0) print_tool_hint(request.tool);
  return report_damaged(damaged);
}

int reindex_sessions(const AuditRequest& request, const AuditFilter& /*filter*/) {
  StoredSessions stored{request.session};
  stored.require_named(request.session);
  const ReindexReport report = stored.loop.run(reindex(stored.journal));
  if (request.json) {
    Screen::out().write_json({{"sessions", report.sessions},
                              {"corrected", report.corrected},
                              {"damaged", report.damaged.size()}});
  } else {
    Screen::out().write(fmt::format(
        "{} sessions: {} indexed, of which {} had a wrong index; {} damaged\n", report.sessions,
        report.sessions - report.damaged.size(), report.corrected, report.damaged.size()));
  }
  return report_damaged(report.damaged);
}

void print_tool_hint(const std::string& matcher) {
  const Matcher tools{matcher};
  for (const std::string& name : tools.names()) {
    const std::string_view own = internal_name(name);
    if (own != name && !tools.matches(own)) {
      Screen::err().write(
          fmt::format("--tool: for the built-in tool, write {} or {}, and not {}.\n", own,
                      external_name(own), name));
    } else if (external_name(name) == name && !Matcher{name}.could_match_any(ToolSet{})) {
      Screen::err().write(fmt::format(
          "--tool: no built-in tool is named {}. Unless it is one of yours, check its spelling.\n",
          name));
    }
  }
}

}  // namespace tenter::app
