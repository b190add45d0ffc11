#include <map>
#include <span>

#include <fmt/format.h>

#include <tenter/io/text.hpp>
#include <tenter/journal/evidence.hpp>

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

/// Sessions whose records are gone, by workspace. Their snapshots go together, because that takes a
/// sweep of the workspace's store.
using Deleted = std::map<std::string, std::vector<std::string>>;

void drop_snapshots(StoredSessions& stored, const Deleted& deleted) {
  for (const auto& [workspace, ids] : deleted)
    stored.loop.run(Snapshots{stored.folder_for(workspace)}.forget(workspace, ids));
}

void delete_session(StoredSessions& stored, const SessionSummary& session, Deleted& deleted) {
  const std::string& id = session.session_id;
  const std::filesystem::path state = stored.folder_for(session.workspace);
  const bool has_history = PromptHistory::exists_in(state);
  const auto prompts = has_history ? prompts_of(stored, id) : std::vector<std::string>{};
  stored.loop.run(stored.journal.remove(id));
  deleted[session.workspace].push_back(id);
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

/// A damaged session may only seem old, so it is deleted by its id alone. Returns whether it was.
bool delete_unless_damaged(StoredSessions& stored, const SessionSummary& session, bool is_named,
                           Deleted& deleted) {
  const std::string id = printable_line(session.session_id);
  const std::string damage =
      printable_line(stored.loop.run(find_damage(stored.journal, session.session_id)));
  if (!damage.empty() && !is_named) {
    report_error(
        fmt::format("the session {0} was left, because it is damaged: {1}; compare it "
                    "with a backup, or pass --delete {0}",
                    id, damage));
    return false;
  }
  delete_session(stored, session, deleted);
  Screen::out().write(fmt::format("deleted {}\n", id));
  if (!damage.empty())
    log_warning("the session {} was damaged: {}; verifying will go on reporting it", id, damage);
  return true;
}

int delete_sessions(StoredSessions& stored, const SessionsRequest& request) {
  std::vector<SessionSummary> doomed;
  if (const auto cutoff = parse_time_flag("--delete-before", request.delete_before)) {
    SessionQuery query = query_of(request);
    query.updated_before = cutoff;
    query.limit = SIZE_MAX;
    doomed = stored.loop.run(stored.journal.sessions(query));
  }
  const std::size_t old_count = doomed.size();
  for (const std::string& id : request.delete_ids) {
    if (id.empty()) throw UsageError{"--delete needs a session's id. See tenter sessions."};
    doomed.push_back(stored.find({.id = id}));
  }
  if (!doomed.empty()) stored.require_key(StoredSessions::Signing::records);

  const auto named = std::span{doomed}.subspan(old_count);
  int exit_code = exit_success;
  Deleted deleted;
  stored.loop.outlast_interrupts();
  for (const SessionSummary& session : doomed) {
    try {
      if (stored.loop.was_interrupted()) throw Interrupted{};
      const bool is_named =
          std::ranges::count(named, session.session_id, &SessionSummary::session_id) > 0;
      if (!delete_unless_damaged(stored, session, is_named, deleted)) exit_code = exit_failure;
    } catch (const JournalError& error) {
      report_error(error.what());
      exit_code = exit_failure;
      if (error.kind != JournalError::Kind::busy) break;
    } catch (...) {
      drop_snapshots(stored, deleted);  // A second attempt would not list those sessions.
      throw;
    }
  }
  drop_snapshots(stored, deleted);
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
