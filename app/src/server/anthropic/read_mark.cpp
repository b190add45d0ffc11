#include "server/anthropic/read_mark.hpp"

#include <ranges>

#include <tenter/io/time_text.hpp>

#include "log/log.hpp"
#include "server/anthropic/protocol.hpp"
#include "text/json_text.hpp"

namespace tenter::app::anthropic {

ReadMark::ReadMark(const Call& call)
    : marks_{call.services.agent.journal(), call.key->tenant, "read mark"}, session_{call.id} {}

Task<std::string> ReadMark::time() const {
  const auto mark = co_await marks_.find(session_);
  co_return std::string{mark ? string_in(mark->body, "time") : ""};
}

Task<> ReadMark::pass(const Events& events) const {
  std::string latest;
  for (const json::object& event : events) {
    if (event.at("type") == "session.status_idle")
      latest = std::max(latest, std::string{string_in(event, "processed_at")});
  }
  if (latest > iso_timestamp(std::chrono::system_clock::now() - replay_window))
    co_await move_to(latest, latest);
}

Task<> ReadMark::pass(const HostedSession& session) const {
  const bool has_run = session.status == SessionStatus::idle && session.last_run;
  if (!has_run && session.status != SessionStatus::waiting) co_return;
  const std::int64_t message = session.last_run ? session.last_run->message_id : 0;
  co_await move_to(timestamp_now(),
                   fmt::format("{} {} {}", to_string(session.status), session.steps, message));
}

Task<> ReadMark::move_to(std::string time, std::string occasion) const {
  const Document first{.id = session_, .session = session_};
  try {
    Document mark = (co_await marks_.find(session_)).value_or(first);
    if (string_in(mark.body, "time") >= time || string_in(mark.body, "occasion") == occasion)
      co_return;
    mark.body = {{"time", time}, {"occasion", occasion}};
    // If this loses to another reader, that one has just been told the same.
    Task<bool> write = mark.stored.empty() ? marks_.add(mark) : marks_.replace(mark);
    co_await std::move(write);
  } catch (const JournalError& error) {
    log_debug("{}", error.what());  // Reading goes on while the journal cannot be written.
  }
}

}  // namespace tenter::app::anthropic
