#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <tenter/io/random.hpp>

#include "store/sql_store.hpp"
#include "streams/feeds.hpp"

namespace tenter {

/// What another node says of the sessions.
struct Hint {
  enum class Kind {
    /// Some session is queued.
    work,
    /// `session` was cancelled, or has steering.
    updates,
    /// `node` has a reader of `session`.
    reader,
    /// A new reader of `session` wants the reply under way.
    partial,
  };

  Kind kind = Kind::work;
  std::string session;
  std::string node;
};

/// A host's dealings with the others on its database. With SQLite there are none, and it does
/// nothing.
class Fleet {
 public:
  /// What the hosts of one node share. The first of them to join sets it up, and the last to leave
  /// ends it.
  struct Membership {
    NodeStatus alone{random_id(24)};
    Network* network = nullptr;
    std::atomic<int> hosts = 0;
  };

  Fleet(std::shared_ptr<SqlStore> store, Feeds& feeds, Membership& membership)
      : store_{std::move(store)}, feeds_{feeds}, membership_{membership} {}

  Task<> join();
  void leave();
  [[nodiscard]] bool is_shared() const { return network_ != nullptr; }
  [[nodiscard]] NodeStatus status() const {
    return network_ ? network_->status() : membership_.alone;
  }
  void watch_for_hangs(HangWatch watch) { network_->watch_for_hangs(std::move(watch)); }

  void announce_work();
  void announce_updates(std::string_view session);
  /// As `Feeds::refresh`, on all nodes.
  void refresh(std::string_view session);
  /// As in `Feeds`, on `node`.
  void advance(std::string_view node, std::string_view session, std::int64_t length);
  void relay(std::string_view node, std::string_view session, std::int64_t length,
             const StreamedEvent& delta);

  /// Has whichever node runs the session pass its events on to this one.
  Task<> watch(std::string session, bool wants_partial);
  /// Waits for notices, and gives those that are not for the feeds.
  Task<std::vector<Hint>> listen();
  /// Makes up for lost notices to and about readers, and forgets readers that have gone.
  Task<std::vector<Hint>> review_readers();

 private:
  std::shared_ptr<SqlStore> store_;
  Feeds& feeds_;
  Membership& membership_;
  Network* network_ = nullptr;
};

}  // namespace tenter
