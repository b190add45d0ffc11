#include "host/feeds.hpp"

#include <ranges>
#include <utility>

#include <boost/json/serialize.hpp>

#include <tenter/runtime/events.hpp>

#include "async/blocking.hpp"
#include "async/cancellation.hpp"
#include "host/ledger.hpp"
#include "journal/record_codec.hpp"

namespace tenter {
namespace {

/// What a feed holds for a reader that is not reading.
constexpr std::size_t max_ready_bytes = std::size_t{256} << 10U;

auto readers_of(auto& readers, std::string_view session) {
  const auto [first, last] = readers.equal_range(session);
  return std::ranges::subrange{first, last};
}

}  // namespace

void Feeds::publish(std::string_view session, std::int64_t after, std::span<const Record> records) {
  for (const auto& [id, feed] : readers_of(readers_, session)) feed->take(after, records);
}

void Feeds::relay(const Event& event) {
  using enum EventType;
  if (event.type != text_delta && event.type != reasoning_delta && event.type != retry) return;
  const auto readers = readers_of(readers_, event.session_id);
  if (readers.empty()) return;
  const StreamedEvent delta{0, std::string{to_string(event.type)}, json::serialize(to_json(event))};
  for (const auto& [id, feed] : readers) feed->take(delta);
}

void Feeds::refresh(std::string_view session) {
  for (const auto& [id, feed] : readers_of(readers_, session)) feed->fall_behind();
}

void Feeds::end(std::string_view session) {
  for (const auto& [id, feed] : readers_of(readers_, session)) feed->finish();
}

void Feeds::end_all() {
  ended_ = true;
  for (const auto& [id, feed] : readers_) feed->finish();
}

Feed::Feed(Feeds& feeds, Ledger& ledger, std::string session, std::int64_t after)
    : feeds_{feeds},
      entry_{feeds.readers_.emplace(session, this)},
      ledger_{ledger},
      fold_{std::move(session), after},
      finished_{feeds.ended_} {}

Feed::~Feed() {
  feeds_.readers_.erase(entry_);
}

Task<> Feed::catch_up() {
  while (behind_ && ready_.empty()) {
    const std::uint64_t missed = missed_;
    const auto page = co_await ledger_.records_after(entry_->first, sequence_);
    if (page.empty()) {
      behind_ = missed_ != missed;
      continue;
    }
    // While the feed is behind, nothing else touches the fold.
    ready_ = co_await blocking([&] {
      std::vector<StreamedEvent> events;
      for (const auto& [sequence, body] : page) fold_.add(decode(body), events);
      return events;
    });
    sequence_ = page.back().first;
    if (page.size() < Ledger::records_per_page && missed_ == missed) behind_ = false;
  }
}

Task<std::vector<StreamedEvent>> Feed::next(Deadline deadline) {
  const auto caller = co_await asio::this_coro::cancellation_state;
  while (true) {
    co_await catch_up();
    if (!ready_.empty() || finished_ || is_cancelled(caller) || Clock::now() >= deadline) break;
    co_await changed_.wait(deadline);
  }
  ready_bytes_ = 0;
  co_return std::exchange(ready_, {});
}

void Feed::finish() {
  finished_ = true;
  changed_.notify_all();
}

void Feed::take(std::int64_t after, std::span<const Record> records) {
  if (after + std::ssize(records) <= sequence_) return;
  if (behind_ || after != sequence_ || is_full()) return fall_behind();
  const std::size_t known = ready_.size();
  for (const Record& record : records) fold_.add(record, ready_);
  for (std::size_t i = known; i < ready_.size(); ++i) ready_bytes_ += ready_[i].json.size();
  sequence_ += std::ssize(records);
  if (!ready_.empty()) changed_.notify_all();
}

void Feed::take(const StreamedEvent& delta) {
  if (behind_ || is_full()) return;
  ready_bytes_ += ready_.emplace_back(delta).json.size();
  changed_.notify_all();
}

void Feed::fall_behind() {
  behind_ = true;
  ++missed_;
  changed_.notify_all();
}

bool Feed::is_full() const {
  return ready_bytes_ >= max_ready_bytes;
}

Task<std::vector<StreamedEvent>> EventStream::next(Duration patience) {
  return shielded(feed_->next(deadline_after(patience)));
}

bool EventStream::ended() const {
  return feed_->ended();
}

void EventStream::close() {
  feed_->finish();
}

}  // namespace tenter
