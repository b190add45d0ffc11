#include "server/anthropic/history.hpp"

#include "assembly/small_pools.hpp"
#include "server/anthropic/agent_definition.hpp"

namespace tenter::app::anthropic {
namespace {

constexpr std::size_t max_bytes_translated_on_loop = 16'384;

}  // namespace

Task<History> History::open(const Call& call, const json::object& session, bool previews) {
  EventStream source = co_await call.services.host.watch(call.session());
  co_return History{std::move(source),
                    {call.id, custom_tools_of(session.at("agent").as_object()), previews}};
}

Task<Events> History::next(Duration patience) {
  using std::chrono::steady_clock;
  using std::chrono::system_clock;
  for (const auto deadline = steady_clock::now() + patience;;) {
    Duration wait = deadline - steady_clock::now();
    if (const auto quiet = translator_.quiet_deadline())
      wait = std::min<Duration>(wait, *quiet - system_clock::now());
    const auto batch = co_await source_.next(std::max(wait, Duration::zero()));

    std::size_t bytes = 0;
    for (const StreamedEvent& event : batch) bytes += event.json.size();
    Events events;
    if (batch.empty()) {
      events = translator_.pass_time(system_clock::now());
    } else if (bytes <= max_bytes_translated_on_loop) {
      events = translator_.translate(batch);
    } else {
      events = co_await in_small_pool([&] { return translator_.translate(batch); });
    }
    const bool is_over = steady_clock::now() >= deadline || source_.ended();
    const bool has_stored = std::ranges::any_of(batch, &StreamedEvent::id);
    if (!events.empty() || (is_over && !has_stored)) co_return events;
  }
}

Task<std::vector<HostedMessage>> unfinished_messages(const Call& call) {
  SessionHost& host = call.services.host;
  std::vector<HostedMessage> unfinished;
  if ((co_await host.find(call.session())).status == SessionStatus::idle) co_return unfinished;
  for (PageQuery query;;) {
    Page<HostedMessage> page = co_await host.messages(call.session(), query);
    for (HostedMessage& message : page.items) {
      if (message.status != HostedMessage::Status::finished)
        unfinished.push_back(std::move(message));
    }
    if (page.next.empty()) co_return unfinished;
    query.after = page.next;
  }
}

}  // namespace tenter::app::anthropic
