#include <map>

#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "commands/stored_sessions.hpp"
#include "flags/time_flag.hpp"
#include "log/log.hpp"
#include "program/exit_code.hpp"
#include "terminal/prompt_history.hpp"
#include "terminal/screen.hpp"

namespace tenter::app {
namespace {

SessionQuery query_of(const SessionsRequest& request) {
  return {
      .workspace = request.where.workspace.empty() ? "" : workspace_named(request.where.workspace),
      .include_deleted = request.include_deleted};
}

void print_table(const std::vector<SessionSummary>& sessions) {
  Screen& out = Screen::out();
  const auto row = [](const auto&... cells) {
    return fmt::format("{:<22}{:<18}{:<12}{:>5}  {}", cells...);
  };
  out.write(out.paint(Colour::bold,
                      row("SESSION", "UPDATED (UTC)", "STATUS", "STEPS", "WORKSPACE AND TASK")) +
            '\n');
  for (const SessionSummary& session : sessions) {
    std::string updated = preview(to_json(session).at("updated").get_string(), 16);
    std::ranges::replace(updated, 'T', ' ');
    out.write(row(printable_line(session.session_id), updated, printable_line(session.status),
                  session.steps,
                  out.paint(Colour::dim, printable_line(session.workspace)) + "  " +
                      excerpt(session.title, 50)) +
              '\n');
  }
}

int list_sessions(StoredSessions& stored, const SessionsRequest& request) {
  SessionQuery query = query_of(request);
  query.limit = request.limit + 1;
  auto sessions = stored.loop.run(stored.journal.sessions(query));
  const bool has_more = sessions.size() > request.limit;
  if (has_more) sessions.pop_back();

  if (request.json) {
    for (const SessionSummary& session : sessions) Screen::out().write_json(to_json(session));
  } else if (sessions.empty()) {
    Screen::err().write(fmt::format("No sessions in {}.{}\n", printable_line(stored.name()),
                                    stored.is_database ? "" : " Start one with tenter run."));
  } else {
    print_table(sessions);
  }
  if (has_more)
    log_warning("only the latest {} sessions are shown; raise --limit for more", request.limit);
  return exit_success;
}

std::vector<std::string> prompts_of(StoredSessions& stored, const std::string& session) {
  std::vector<std::string> prompts;
  for (AuditNote& note : stored.loop.run(stored.journal.audit(session, {.step = 0})).notes) {
    if (note.kind == AuditNote::Kind::prompt) prompts.push_back(std::move(note.text));
  }
  return prompts;
}

void delete_session(StoredSessions& stored, const SessionSummary& session) {
  const std::string& id = session.session_id;
  const std::filesystem::path state = stored.folder_for(session.workspace);
  const bool has_history = PromptHistory::exists_in(state);
  const auto prompts = has_history ? prompts_of(stored, id) : std::vector<std::string>{};
  stored.loop.run(stored.journal.remove(id));
  remove_session_files(state, id);
  if (has_history) PromptHistory{state}.forget(id, prompts);
}

/// On a full disk the journal cannot even be opened, so the snapshots have to go first.
void make_room(const SessionsRequest& request) {
  constexpr std::uintmax_t needed_bytes = std::uintmax_t{1} << 20U;
  const std::filesystem::path state = state_folder(request.where.state_dir);
  if (std::error_code missing; space(state, missing).available < needed_bytes)
    Snapshots{state}.free_space(request.delete_ids);
}

int delete_sessions(StoredSessions& stored, const SessionsRequest& request) {
  std::vector<SessionSummary> doomed;
  if (const auto cutoff = parse_time_flag("--delete-before", request.delete_before)) {
    SessionQuery query = query_of(request);
    query.updated_before = cutoff;
    query.limit = SIZE_MAX;
    doomed = stored.loop.run(stored.journal.sessions(query));
  }
  for (const std::string& id : request.delete_ids) {
    if (id.empty()) throw UsageError{"--delete needs a session's id. See tenter sessions."};
    doomed.push_back(stored.find({.id = id}));
  }

  int exit_code = exit_success;
  std::map<std::string, std::vector<std::string>> by_workspace;
  for (const SessionSummary& session : doomed) {
    try {
      delete_session(stored, session);
      by_workspace[session.workspace].push_back(session.session_id);
      Screen::out().write(fmt::format("deleted {}\n", printable_line(session.session_id)));
    } catch (const JournalError& error) {
      report_error(error.what());
      exit_code = exit_failure;
      if (error.kind != JournalError::Kind::busy) break;
    }
  }
  for (const auto& [workspace, ids] : by_workspace)
    stored.loop.run(Snapshots{stored.folder_for(workspace)}.forget(workspace, ids));
  return exit_code;
}

}  // namespace

int sessions_command(const SessionsRequest& request) {
  if (!request.delete_ids.empty() && request.where.database.empty()) make_room(request);
  StoredSessions stored{request.where};
  const bool deletes = !request.delete_ids.empty() || !request.delete_before.empty();
  return deletes ? delete_sessions(stored, request) : list_sessions(stored, request);
}

}  // namespace tenter::app
