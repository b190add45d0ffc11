#include <deque>

#include <boost/json/serialize.hpp>

#include "assembly/small_pools.hpp"
#include "server/anthropic/collection.hpp"
#include "server/anthropic/event_shapes.hpp"
#include "server/anthropic/event_stream.hpp"
#include "server/anthropic/groups.hpp"
#include "server/anthropic/history.hpp"
#include "server/anthropic/inputs.hpp"
#include "server/anthropic/read_mark.hpp"
#include "text/json_text.hpp"

namespace tenter::app::anthropic {
namespace {

constexpr std::size_t max_event_page = 1000;
constexpr std::size_t max_page_bytes = std::size_t{8} << 20U;

/// Picks one page out of a session's events, which it is shown in order. A `page` is the id of the
/// last event on the page before.
class EventPage {
 public:
  explicit EventPage(const Call& call)
      : limit_{limit_asked(call, max_event_page, max_event_page)},
        is_ascending_{is_ascending_asked(call, true)},
        start_{text_asked(call, "page")},
        types_{list_asked(call, "types")},
        times_{call} {}

  void take(Events events) {
    for (json::object& event : events) {
      if (is_complete()) return;
      if (string_in(event, "id") == start_) {
        has_seen_start_ = true;
      } else if (is_wanted(event)) {
        keep(std::move(event));
      }
    }
  }

  [[nodiscard]] bool is_complete() const { return is_ascending_ ? has_more_ : has_seen_start_; }

  /// In the order that was asked for.
  [[nodiscard]] Events release() {
    if (!start_.empty() && !has_seen_start_)
      throw std::invalid_argument{"page must be the next_page of this same list"};
    Events events;
    for (auto& [event, bytes] : kept_) events.push_back(std::move(event));
    if (!is_ascending_) std::ranges::reverse(events);
    return events;
  }

  [[nodiscard]] bool has_more() const { return has_more_; }

 private:
  [[nodiscard]] bool is_wanted(const json::object& event) const {
    if (is_ascending_ && !start_.empty() && !has_seen_start_) return false;
    if (!types_.empty() && std::ranges::count(types_, string_in(event, "type")) == 0) return false;
    if (event.at("processed_at").is_null()) return times_.admits(timestamp_now());
    return times_.admits(string_in(event, "processed_at"));
  }

  void keep(json::object event) {
    const std::size_t size = json::serialize(event).size();
    kept_.emplace_back(std::move(event), size);
    bytes_ += size;
    while (kept_.size() > limit_ || (kept_.size() > 1 && bytes_ > max_page_bytes)) {
      has_more_ = true;
      const auto dropped = is_ascending_ ? kept_.end() - 1 : kept_.begin();
      bytes_ -= dropped->second;
      kept_.erase(dropped);
    }
  }

  std::size_t limit_;
  bool is_ascending_;
  std::string start_;
  std::vector<std::string> types_;
  TimeFilter times_;

  std::deque<std::pair<json::object, std::size_t>> kept_;
  std::size_t bytes_ = 0;
  bool has_seen_start_ = false;
  bool has_more_ = false;
};

Task<Response> list_events(const Call& call) {
  EventPage page{call};
  const Collection sessions{call, "session"};
  const Document session = co_await sessions.get(call.id);
  // Before the history, so that a message which starts meanwhile is in one of the two.
  const auto unfinished = co_await unfinished_messages(call);
  Events queued;
  for (const HostedMessage& message : unfinished) {
    if (message.status == HostedMessage::Status::queued)
      queued.push_back(
          user_message(call.id, message.number, message.text.empty() ? "[Images]" : message.text));
  }

  History history = co_await History::open(call, session.body);
  while (!page.is_complete()) {
    Events events = co_await history.next();
    if (events.empty()) break;
    co_await in_small_pool([&] {
      for (const json::object& event : events)
        std::erase_if(queued,
                      [&](const auto& message) { return message.at("id") == event.at("id"); });
      page.take(std::move(events));
    });
  }
  page.take(std::move(queued));

  Events events = page.release();
  const ReadMark mark{call};
  co_await mark.pass(events);
  const std::string next{page.has_more() ? string_in(events.back(), "id") : ""};
  json::array data;
  for (json::object& event : events) data.emplace_back(std::move(event));
  co_return co_await large_response(page_of(std::move(data), next));
}

/// The event of the message that an SDK is sending again, if its first try arrived. The SDKs count
/// their tries but send no key. A finished message is never taken for it, since a person may well
/// say "yes" twice.
Task<std::optional<json::object>> first_try_of(const Call& call, const json::object& session,
                                               const std::vector<Input>& inputs) {
  const Input& input = inputs.front();
  if (call.request.header("x-stainless-retry-count").value_or("0") == "0" ||
      !idempotency_key_of(call).empty() || inputs.size() > 1 ||
      input.kind != Input::Kind::message || !input.images.empty())
    co_return std::nullopt;
  const auto unfinished = co_await unfinished_messages(call);
  if (unfinished.empty() || unfinished.back().is_cancelled) co_return std::nullopt;
  json::object sent = user_message(call.id, unfinished.back().number, input.text);
  if (unfinished.back().text == input.text) co_return sent;
  // Once a message runs, only the events have its text.
  History history = co_await History::open(call, session);
  while (true) {
    const Events events = co_await history.next();
    if (events.empty()) co_return std::nullopt;
    for (const json::object& event : events) {
      if (event.at("id") == sent.at("id") && event.at("content") == sent.at("content"))
        co_return sent;
    }
  }
}

Task<Response> send_events(const Call& call) {
  const Field events = body_of(call, {"events"}).at("events");
  std::vector<Input> inputs = co_await inputs_of(call, events);
  if (inputs.empty()) events.reject("this is empty; give at least one event");
  const Collection sessions{call, "session"};
  const Document session = co_await sessions.get(call.id);
  require_unarchived(session.body);
  json::object answer;
  if (auto earlier = co_await first_try_of(call, session.body, inputs)) {
    answer["data"].emplace_array().emplace_back(std::move(*earlier));
  } else {
    json::array accepted =
        co_await deliver(call, session.body, std::move(inputs), idempotency_key_of(call));
    answer["data"] = std::move(accepted);
  }
  co_return co_await large_response(std::move(answer));
}

}  // namespace

Routes event_routes() {
  using enum Role;
  return {
      with_images({"POST", "/anthropic/v1/sessions/{id}/events", {use, approve}, send_events}),
      {"GET",
       "/anthropic/v1/sessions/{id}/events",
       {use, approve},
       list_events,
       {"limit", "page", "order", "types", "types[]", "created_at[gt]", "created_at[gte]",
        "created_at[lt]", "created_at[lte]"}},
      {"GET",
       "/anthropic/v1/sessions/{id}/events/stream",
       {use, approve},
       stream_events,
       {"event_deltas", "event_deltas[]"}},
  };
}

}  // namespace tenter::app::anthropic
