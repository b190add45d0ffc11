#include "streams/feeds.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include <boost/asio/post.hpp>

#include <tenter/io/cancellation.hpp>

#include "async/blocking.hpp"
#include "records/record_codec.hpp"
#include "tables/host_tables.hpp"

namespace tenter {
namespace {

/// What a feed holds for a reader that is not reading.
constexpr std::size_t max_ready_bytes = std::size_t{256} << 10U;
/// What waits for a loop that is not running.
constexpr std::size_t max_posted = 16'384;
constexpr std::chrono::milliseconds outage_pause{250};

auto readers_of(auto& readers, std::string_view session) {
  const auto [first, last] = readers.equal_range(session);
  return std::ranges::subrange{first, last};
}

std::vector<std::string> sessions_in(const auto& readers) {
  std::vector<std::string> ids;
  for (const auto& [id, reader] : readers) {
    if (ids.empty() || ids.back() != id) ids.push_back(id);
  }
  return ids;
}

}  // namespace

void Feeds::join(Directory& directory, asio::any_io_executor loop) {
  directory_ = &directory;
  loop_ = std::move(loop);
}

Feeds::Readers::iterator Feeds::add(const std::string& session, Feed& feed) {
  if (directory_ && !readers_.contains(session)) {
    const std::scoped_lock lock{directory_->mutex_};
    directory_->loops_.emplace(session, this);
  }
  return readers_.emplace(session, &feed);
}

void Feeds::remove(Readers::iterator entry) {
  const auto removed = readers_.extract(entry);
  if (!directory_ || readers_.contains(removed.key())) return;
  const std::scoped_lock lock{directory_->mutex_};
  directory_->loops_.erase(std::ranges::find(readers_of(directory_->loops_, removed.key()), this,
                                             [](const auto& listed) { return listed.second; }));
}

void Feeds::tell_other_loops(std::string_view session, auto make) {
  if (!directory_) return;
  const std::shared_lock lock{directory_->mutex_};
  for (const auto& [id, feeds] : readers_of(directory_->loops_, session)) {
    if (feeds != this) feeds->post(id, make());
  }
}

void Feeds::post(std::string session, Delivery delivery) {
  if (posted_ >= max_posted) {
    has_missed_ = true;
    if (posted_ > 0) return;  // One that has yet to run will see that.
  }
  ++posted_;
  asio::post(loop_, [this, session = std::move(session), delivery = std::move(delivery)] {
    for (const auto& [id, feed] : readers_of(readers_, session)) delivery(*feed);
    if (--posted_ > max_posted / 2 || !has_missed_.exchange(false)) return;
    for (const auto& [id, feed] : readers_) feed->refresh();
  });
}

void Feeds::publish(std::string_view session, std::int64_t after, std::span<const Record> records) {
  for (const auto& [id, feed] : readers_of(readers_, session)) feed->take(after, records);
  tell_other_loops(session, [&] {
    return [after, copies = std::vector(records.begin(), records.end())](Feed& feed) {
      feed.take(after, copies);
    };
  });
}

void Feeds::advance(std::string_view session, std::int64_t length) {
  for (const auto& [id, feed] : readers_of(readers_, session)) feed->advance(length);
  tell_other_loops(session, [&] { return [length](Feed& feed) { feed.advance(length); }; });
}

void Feeds::relay(std::string_view session, std::int64_t length, const StreamedEvent& delta) {
  for (const auto& [id, feed] : readers_of(readers_, session)) feed->take(length, delta);
  tell_other_loops(session,
                   [&] { return [length, delta](Feed& feed) { feed.take(length, delta); }; });
}

void Feeds::refresh(std::string_view session) {
  for (const auto& [id, feed] : readers_of(readers_, session)) feed->refresh();
  tell_other_loops(session, [] { return &Feed::refresh; });
}

bool Feeds::has_reader(std::string_view session) const {
  if (!directory_) return readers_.contains(session);
  const std::shared_lock lock{directory_->mutex_};
  return directory_->loops_.contains(session);
}

std::vector<std::string> Feeds::sessions() const {
  if (!directory_) return sessions_in(readers_);
  const std::shared_lock lock{directory_->mutex_};
  return sessions_in(directory_->loops_);
}

void Feeds::end_all() {
  ended_ = true;
  for (const auto& [id, feed] : readers_) feed->finish();
}

Feed::Feed(Feeds& feeds, HostTables& tables, std::string session, std::int64_t after)
    : feeds_{feeds},
      entry_{feeds.add(session, *this)},
      tables_{tables},
      fold_{std::move(session), after},
      finished_{feeds.ended_} {}

Feed::~Feed() {
  feeds_.remove(entry_);
}

Task<> Feed::catch_up() {
  while (is_behind() && ready_.empty()) {
    Task<> fetch = is_unsure_ ? fetch_length() : fetch_page();
    co_await std::move(fetch);
  }
}

Task<> Feed::fetch_length() {
  const std::uint64_t refreshes = refreshes_;
  const auto length = co_await tables_.length_of(entry_->first);
  is_unsure_ = refreshes_ != refreshes;
  length_ = length ? std::max(length_, *length) : sequence_;
  if (!length) finish();
}

Task<> Feed::fetch_page() {
  const auto page = co_await tables_.records_after(entry_->first, sequence_, length_);
  if (page.empty()) {
    length_ = sequence_;  // It was deleted, or is damaged.
    co_return;
  }
  // While the feed is behind, nothing else touches the fold.
  auto events = co_await blocking([&] {
    std::vector<std::vector<StreamedEvent>> by_record;
    for (const auto& [sequence, body] : page) fold_.add(decode(body), by_record.emplace_back());
    return by_record;
  });
  for (std::size_t i = 0; i < page.size(); ++i) {
    sequence_ = page[i].first;
    std::ranges::move(events[i], std::back_inserter(ready_));
    for (; !held_.empty() && held_.front().first <= sequence_; held_.pop_front()) {
      held_bytes_ -= held_.front().second.json.size();
      if (held_.front().first == sequence_) ready_.push_back(std::move(held_.front().second));
    }
  }
}

Task<std::vector<StreamedEvent>> Feed::next(Deadline deadline) {
  const auto caller = co_await asio::this_coro::cancellation_state;
  while (true) {
    Deadline retry = deadline;
    try {
      co_await catch_up();
    } catch (const Outage&) {
      if (finished_) throw;
      retry = std::min(deadline, deadline_after(outage_pause));
    }
    if (!ready_.empty() || finished_ || is_cancelled(caller) || Clock::now() >= deadline) break;
    co_await changed_.wait(retry);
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
  if (is_behind() || after != sequence_ || is_full()) return advance(after + std::ssize(records));
  const std::size_t known = ready_.size();
  for (const Record& record : records) fold_.add(record, ready_);
  for (std::size_t i = known; i < ready_.size(); ++i) ready_bytes_ += ready_[i].json.size();
  sequence_ += std::ssize(records);
  if (!ready_.empty()) changed_.notify_all();
}

void Feed::take(std::int64_t length, const StreamedEvent& delta) {
  advance(length);
  if (length < sequence_ || is_full()) return;
  if (!gives_partial_replies_ && delta.type == to_string(EventType::reply_so_far)) return;
  if (length > sequence_) {
    held_bytes_ += held_.emplace_back(length, delta).second.json.size();
    return;
  }
  ready_bytes_ += ready_.emplace_back(delta).json.size();
  changed_.notify_all();
}

void Feed::advance(std::int64_t length) {
  if (length <= std::max(length_, sequence_)) return;
  length_ = length;
  changed_.notify_all();
}

void Feed::refresh() {
  is_unsure_ = true;
  ++refreshes_;
  changed_.notify_all();
}

bool Feed::is_full() const {
  return ready_bytes_ + held_bytes_ >= max_ready_bytes;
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
