#include "server/anthropic/event_stream.hpp"

#include <boost/json/serialize.hpp>

#include <tenter/io/json_line.hpp>
#include <tenter/io/time_text.hpp>

#include "server/anthropic/collection.hpp"
#include "server/anthropic/event_shapes.hpp"
#include "server/anthropic/history.hpp"
#include "server/anthropic/read_mark.hpp"
#include "text/json_text.hpp"

namespace tenter::app::anthropic {
namespace {

bool is_idle(const json::object& event) {
  return event.at("type") == "session.status_idle";
}

bool is_input(const json::object& event) {
  return string_in(event, "type").starts_with("user.");
}

std::string as_server_sent(const Events& events) {
  std::string text;
  for (const json::object& event : events) {
    if (event.contains("id")) text += fmt::format("id: {}\n", string_in(event, "id"));
    text += fmt::format("event: {}\ndata: {}\n\n", string_in(event, "type"),
                        as_one_line(json::serialize(event)));
  }
  return text;
}

class Stream final : public BodyStream {
 public:
  Stream(const Call& call, History history, Events first)
      : services_{call.services},
        key_{*call.key},
        session_{call.session()},
        mark_{call},
        history_{std::move(history)},
        first_{std::move(first)} {}

  Task<std::string> next() override {
    if (is_over_) co_return "";
    Events events = std::exchange(first_, {});
    if (events.empty()) events = co_await history_.next(services_.heartbeat);
    if (!services_.keys.still_has(key_)) co_return "";
    if (events.empty() && !history_.source().ended())
      co_return "event: ping\ndata: {\"type\":\"ping\"}\n\n";
    if (events.empty()) events = co_await last_events();
    co_await mark_.pass(events);
    co_return as_server_sent(events);
  }

  void close() override {
    is_over_ = true;
    history_.source().close();
  }

 private:
  /// None if the stream ends for another reason than the session's deletion.
  Task<Events> last_events() {
    Events events;
    if (std::exchange(is_over_, true)) co_return events;
    try {
      co_await services_.host.find(session_);
    } catch (const HostError& error) {
      if (error.kind != HostError::Kind::not_found) throw;
      events.push_back({{"id", event_id(session_.id, "deleted")},
                        {"type", "session.deleted"},
                        {"processed_at", timestamp_now()}});
    }
    co_return events;
  }

  Services& services_;
  Key key_;
  SessionKey session_;
  ReadMark mark_;
  History history_;
  Events first_;
  bool is_over_ = false;
};

/// Reads on to the event `id`, and gives those that came with it and follow it.
Task<Events> events_after(History& history, std::string id) {
  while (true) {
    Events events = co_await history.next();
    if (events.empty())
      throw std::invalid_argument{"Last-Event-ID must be the id of one of this session's events"};
    const auto found = std::ranges::find_if(
        events, [&](const json::object& event) { return string_in(event, "id") == id; });
    if (found == events.end()) continue;
    events.erase(events.begin(), found + 1);
    co_return events;
  }
}

/// Reads to the end, and gives the latest input with what followed it, if that input is recent.
Task<Events> events_since_input(History& history) {
  const std::string earliest = iso_timestamp(std::chrono::system_clock::now() - replay_window);
  const std::string opened = timestamp_now();
  Events recent;
  // A model that streams fast must not keep this from ending.
  for (bool has_more = true; has_more;) {
    has_more = false;
    Events events = co_await history.next();
    for (json::object& event : events) {
      const std::string_view time = string_in(event, "processed_at");
      has_more |= !time.empty();
      if (is_input(event) && !recent.empty() && !is_input(recent.back())) recent.clear();
      const bool is_new = time.empty() || time > opened;
      if (!recent.empty() || is_new || (is_input(event) && time >= earliest))
        recent.push_back(std::move(event));
    }
  }
  co_return recent;
}

/// Those of them that a client may have missed between sending its input and opening the stream.
Task<Events> missed_events(const Call& call, History& history) {
  // First, so that an idle event which another reader gets from now on still comes here too.
  const ReadMark mark{call};
  const std::string told = co_await mark.time();
  Events recent = co_await events_since_input(history);
  const auto last_idle = std::find_if(recent.rbegin(), recent.rend(), is_idle);
  if (last_idle == recent.rend()) co_return recent;
  // Newer input may be stored, and have no event yet.
  const SessionStatus status = (co_await call.services.host.find(call.session())).status;
  if (string_in(*last_idle, "processed_at") <= told || status == SessionStatus::queued)
    recent.erase(recent.begin(), last_idle.base());
  co_return recent;
}

bool previews_asked(const Call& call) {
  bool previews = false;
  // There are no `agent.thinking` events, and so no previews of them.
  for (const std::string& type : list_asked(call, "event_deltas"))
    previews |= choice_of(type, "event_deltas", {"agent.message", "agent.thinking"}) == 0;
  return previews;
}

}  // namespace

Task<Response> stream_events(const Call& call) {
  const Collection sessions{call, "session"};
  const Document session = co_await sessions.get(call.id);
  History history = co_await History::open(call, session.body, previews_asked(call));
  const std::string last{call.request.header("last-event-id").value_or("")};
  Task<Events> start = last.empty() ? missed_events(call, history) : events_after(history, last);
  Events first = co_await std::move(start);
  co_return Response{
      .content_type = "text/event-stream; charset=utf-8",
      .headers = {{"X-Accel-Buffering", "no"}},  // for nginx
      .stream = std::make_shared<Stream>(call, std::move(history), std::move(first))};
}

}  // namespace tenter::app::anthropic
