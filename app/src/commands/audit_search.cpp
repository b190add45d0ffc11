#include "commands/audit_search.hpp"

#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "commands/stored_sessions.hpp"
#include "program/exit_code.hpp"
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

}  // namespace

int search_sessions(const AuditRequest& request, AuditFilter filter) {
  const SessionChoice& where = request.session;
  if (!where.id.empty())
    throw UsageError{"--all searches every session. Leave out either it or the session's id."};
  StoredSessions stored{where};
  AuditQuery query{.filter = std::move(filter),
                   .workspace = where.workspace.empty() ? "" : workspace_named(where.workspace),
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
  for (const auto& [session, damage] : damaged) {
    report_error(
        fmt::format("calls of the session {} may be missing, because {}; compare it with a backup",
                    session, damage));
  }
  return damaged.empty() ? exit_success : exit_failure;
}

}  // namespace tenter::app
