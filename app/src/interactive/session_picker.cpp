#include "interactive/session_picker.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>
#include <tenter/io/time_text.hpp>

#include "terminal/keyboard.hpp"
#include "terminal/line_reader.hpp"
#include "terminal/screen.hpp"

namespace tenter::app {
namespace {

constexpr std::size_t max_listed_sessions = 20;

void print_choices(const std::vector<SessionSummary>& sessions) {
  Screen& err = Screen::err();
  for (std::size_t number = 1; const SessionSummary& session : sessions) {
    std::string updated = preview(iso_timestamp(session.updated), 16);
    std::ranges::replace(updated, 'T', ' ');
    err.write(fmt::format("{:>3}. {}  {}\n", number++,
                          err.paint(Colour::dim, fmt::format("{} UTC  {:<11}", updated,
                                                             printable_line(session.status))),
                          excerpt(session.title, 60)));
  }
}

}  // namespace

std::string pick_session(StoredSessions& stored, const std::string& workspace) {
  const SessionQuery query{.workspace = workspace_named(workspace), .limit = max_listed_sessions};
  const auto sessions = stored.loop.run(stored.journal.sessions(query));
  if (sessions.size() < 2 || !has_person()) return stored.find({.workspace = workspace}).session_id;
  print_choices(sessions);
  const auto reader = plain_reader(stored.loop);
  while (true) {
    Screen::err().write(
        fmt::format("Which session? Type 1 to {}, or Enter for 1: ", sessions.size()));
    const auto line = reader->read();
    if (!line) throw Interrupted{};
    Screen::note_line_ended();
    const std::string_view answer = trimmed(*line);
    for (std::size_t number = 1; const SessionSummary& session : sessions) {
      if (answer.empty() || answer == std::to_string(number++)) return session.session_id;
    }
  }
}

}  // namespace tenter::app
