#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <shared_mutex>
#include <span>
#include <string>
#include <vector>

#include <tenter/io/condition.hpp>

#include "async/clock.hpp"
#include "streams/event_fold.hpp"

namespace tenter {

class Feed;
class HostTables;

/// The readers of sessions' events on one loop.
class Feeds {
 public:
  /// Which loops of a node have readers of which sessions.
  class Directory {
    friend class Feeds;

    std::shared_mutex mutex_;
    std::multimap<std::string, Feeds*, std::less<>> loops_;
  };

  /// From now on, every function but `end_all` covers the readers of all that have joined. Call it
  /// before there is a reader.
  void join(Directory& directory, asio::any_io_executor loop);

  /// `records` were committed, and followed the record `after`.
  void publish(std::string_view session, std::int64_t after, std::span<const Record> records);
  /// The session has at least `length` records.
  void advance(std::string_view session, std::int64_t length);
  /// Passes on what is never stored. It came when the session had `length` records.
  void relay(std::string_view session, std::int64_t length, const StreamedEvent& delta);
  /// The session has changed in some other way, or was deleted.
  void refresh(std::string_view session);
  void end_all();

  [[nodiscard]] bool has_reader(std::string_view session) const;
  [[nodiscard]] std::vector<std::string> sessions() const;

 private:
  friend class Feed;
  using Readers = std::multimap<std::string, Feed*, std::less<>>;

  using Delivery = std::function<void(Feed&)>;

  Readers::iterator add(const std::string& session, Feed& feed);
  void remove(Readers::iterator entry);
  /// `make` gives a `Delivery` that owns its data. It is called only if another loop has a reader.
  void tell_other_loops(std::string_view session, auto make);
  /// For any thread.
  void post(std::string session, Delivery delivery);

  Readers readers_;
  bool ended_ = false;
  Directory* directory_ = nullptr;
  asio::any_io_executor loop_;
  /// Deliveries that other loops have posted, and whether one was dropped.
  std::atomic<std::size_t> posted_ = 0;
  std::atomic<bool> has_missed_ = false;
};

/// What stands behind an `EventStream`. It takes records as this node commits them while its reader
/// keeps up, and otherwise fetches them from the journal, a page at a time.
class Feed {
 public:
  Feed(Feeds& feeds, HostTables& tables, std::string session, std::int64_t after);
  Feed(const Feed&) = delete;
  Feed& operator=(const Feed&) = delete;
  ~Feed();

  /// Otherwise it drops `reply_so_far`.
  void give_partial_replies() { gives_partial_replies_ = true; }
  /// Fetches until there is something to give, or nothing left.
  Task<> catch_up();
  Task<std::vector<StreamedEvent>> next(Deadline deadline);
  /// After `catch_up`: whether the event that the reader named exists.
  [[nodiscard]] bool has_found_start() const { return fold_.has_passed_start(); }
  /// What is stored by now is still given.
  void finish();
  [[nodiscard]] bool ended() const { return finished_ && !is_behind() && ready_.empty(); }

 private:
  friend class Feeds;

  void take(std::int64_t after, std::span<const Record> records);
  void take(std::int64_t length, const StreamedEvent& delta);
  void advance(std::int64_t length);
  void refresh();
  Task<> fetch_length();
  Task<> fetch_page();
  [[nodiscard]] bool is_behind() const { return is_unsure_ || sequence_ < length_; }
  [[nodiscard]] bool is_full() const;

  Feeds& feeds_;
  Feeds::Readers::iterator entry_;
  HostTables& tables_;
  EventFold fold_;
  /// The last record that was folded.
  std::int64_t sequence_ = 0;
  /// The last that it has heard of.
  std::int64_t length_ = 0;
  bool is_unsure_ = true;
  std::uint64_t refreshes_ = 0;
  /// Deltas that wait for the records before them, each with their number.
  std::deque<std::pair<std::int64_t, StreamedEvent>> held_;
  std::size_t held_bytes_ = 0;
  bool finished_ = false;
  bool gives_partial_replies_ = false;
  std::vector<StreamedEvent> ready_;
  std::size_t ready_bytes_ = 0;
  Condition changed_;
};

}  // namespace tenter
