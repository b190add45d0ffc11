#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "async/condition.hpp"
#include "host/event_fold.hpp"

namespace tenter {

class Feed;
class Ledger;
struct Event;

/// The readers of all sessions' events.
class Feeds {
 public:
  /// `records` were committed, and followed the record `after`.
  void publish(std::string_view session, std::int64_t after, std::span<const Record> records);
  /// Passes on what is never stored.
  void relay(const Event& event);
  /// Records were committed that were not published.
  void refresh(std::string_view session);
  void end(std::string_view session);
  void end_all();

 private:
  friend class Feed;
  using Readers = std::multimap<std::string, Feed*, std::less<>>;

  Readers readers_;
  bool ended_ = false;
};

/// What stands behind an `EventStream`. It takes records as they are committed while its reader
/// keeps up, and otherwise fetches them from the journal, a page at a time.
class Feed {
 public:
  Feed(Feeds& feeds, Ledger& ledger, std::string session, std::int64_t after);
  Feed(const Feed&) = delete;
  Feed& operator=(const Feed&) = delete;
  ~Feed();

  /// Fetches until there is something to give, or nothing left.
  Task<> catch_up();
  Task<std::vector<StreamedEvent>> next(Deadline deadline);
  /// What is stored by now is still given.
  void finish();
  [[nodiscard]] bool ended() const { return finished_ && !behind_ && ready_.empty(); }

 private:
  friend class Feeds;

  void take(std::int64_t after, std::span<const Record> records);
  void take(const StreamedEvent& delta);
  void fall_behind();
  [[nodiscard]] bool is_full() const;

  Feeds& feeds_;
  Feeds::Readers::iterator entry_;
  Ledger& ledger_;
  EventFold fold_;
  /// The last record that was folded.
  std::int64_t sequence_ = 0;
  bool behind_ = true;
  /// Commits that it has heard of and not taken.
  std::uint64_t missed_ = 0;
  bool finished_ = false;
  std::vector<StreamedEvent> ready_;
  std::size_t ready_bytes_ = 0;
  Condition changed_;
};

}  // namespace tenter
