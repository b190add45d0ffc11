#include "server/routes/event_source.hpp"

#include <utility>

#include <fmt/format.h>

#include <tenter/io/json_line.hpp>

namespace tenter::app {
namespace {

class EventSource final : public BodyStream {
 public:
  EventSource(EventStream events, Duration heartbeat, std::function<bool()> is_allowed)
      : events_{std::move(events)}, heartbeat_{heartbeat}, is_allowed_{std::move(is_allowed)} {}

  Task<std::string> next() override {
    const std::vector<StreamedEvent> events = co_await events_.next(heartbeat_);
    if (!is_allowed_()) co_return "";
    if (events.empty()) co_return events_.ended() ? "" : ": heartbeat\n\n";
    std::string text;
    for (const auto& [id, type, json] : events) {
      if (id > 0) text += fmt::format("id: {}\n", id);
      text += fmt::format("event: {}\ndata: {}\n\n", type, as_one_line(json));
    }
    co_return text;
  }

  void close() override { events_.close(); }

 private:
  EventStream events_;
  Duration heartbeat_;
  std::function<bool()> is_allowed_;
};

}  // namespace

Response event_source(EventStream events, Duration heartbeat, std::function<bool()> is_allowed) {
  return {
      .content_type = "text/event-stream; charset=utf-8",
      .headers = {{"X-Accel-Buffering", "no"}},  // for nginx
      .stream = std::make_shared<EventSource>(std::move(events), heartbeat, std::move(is_allowed))};
}

}  // namespace tenter::app
