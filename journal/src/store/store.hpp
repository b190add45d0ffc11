#pragma once

#include <tenter/journal/journal.hpp>

#include "records/record.hpp"

namespace tenter {

struct StoredSession {
  std::vector<Record> records;
  /// The sequence number and digest of the last record that verified.
  std::int64_t length = 0;
  std::string head;
  /// Names the first record that did not; `records` stops short of it.
  std::string damage;
  /// Someone holds the session.
  bool claimed = false;
  /// The store's key vouches for every record.
  bool is_authentic = false;
};

/// What every store does. Records are numbered from 1, operations take effect in the order of
/// their calls, and none is interrupted by a cancellation. Failures are `JournalError`s.
class JournalStore {
 public:
  virtual ~JournalStore() = default;

  /// Stores all of `records` or none, durably, provided that the session holds exactly `expected`
  /// so far; that shuts out a second writer. Expecting 0 creates the session and claims it.
  virtual Task<> append(std::string session, std::int64_t expected,
                        std::vector<Record> records) = 0;

  virtual Task<StoredSession> read(std::string session) = 0;
  virtual Task<std::vector<SessionSummary>> list(SessionQuery query) = 0;

  /// A claim lasts until it is released or its process dies.
  virtual Task<> claim(std::string session) = 0;
  virtual void release(const std::string& session) = 0;

  /// Leaves one `Deleted` record, numbered after the last. Refuses a session that is claimed, or
  /// that a host has work for.
  virtual Task<> erase(std::string session) = 0;

  /// Where its private key is, or will be. Empty if it signs nothing.
  [[nodiscard]] virtual std::filesystem::path signing_key_file() const { return {}; }

  static const std::shared_ptr<JournalStore>& of(const Journal& journal) { return journal.store_; }
  static Journal as_journal(std::shared_ptr<JournalStore> store) {
    return Journal{std::move(store)};
  }
};

// What the stores have in common.

inline constexpr std::string_view running_status = "running";
inline constexpr std::string_view interrupted_status = "interrupted";
inline constexpr std::string_view deleted_status = "deleted";

/// Brings `summary` up to date. Returns whether more than its steps changed.
bool summarise(const Record& record, SessionSummary& summary);

/// Throws if `stored` is damaged.
void require_intact(std::string_view session, const StoredSession& stored);

[[noreturn]] void throw_not_found(std::string_view session);
[[noreturn]] void throw_busy(std::string_view session);

}  // namespace tenter
