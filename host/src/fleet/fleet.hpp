#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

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
  };

  Kind kind = Kind::work;
  std::string session;
  std::string node;
};

/// A host's dealings with the others on its database. With SQLite there are none, and it does
/// nothing.
class Fleet {
 public:
  Fleet(std::shared_ptr<SqlStore> store, Feeds& feeds);

  Task<> join();
  void leave();
  [[nodiscard]] bool is_shared() const { return network_ != nullptr; }
  [[nodiscard]] NodeStatus status() const { return network_ ? network_->status() : alone_; }

  void announce_work();
  void announce_updates(std::string_view session);
  /// As `Feeds::refresh`, on all nodes.
  void refresh(std::string_view session);
  /// As in `Feeds`, on `node`.
  void advance(std::string_view node, std::string_view session, std::int64_t length);
  void relay(std::string_view node, std::string_view session, std::int64_t length,
             const StreamedEvent& delta);

  /// Has whichever node runs the session pass its events on to this one.
  Task<> watch(std::string session);
  /// Waits for notices, and gives those that are not for the feeds.
  Task<std::vector<Hint>> listen();
  /// Makes up for lost notices to and about readers, and forgets readers that have gone.
  Task<std::vector<Hint>> review_readers();

 private:
  std::shared_ptr<SqlStore> store_;
  Feeds& feeds_;
  Network* network_ = nullptr;
  NodeStatus alone_;
};

}  // namespace tenter
