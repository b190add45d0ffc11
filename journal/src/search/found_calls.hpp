#pragma once

#include <compare>
#include <map>
#include <set>

#include "audit/call_filter.hpp"
#include "audit/trail.hpp"

namespace tenter {

/// Orders all calls. A search gives the greatest first.
struct CallOrder {
  /// In microseconds.
  std::int64_t time = INT64_MAX;
  std::string session;
  int step = 0;
  std::size_t index = 0;

  auto operator<=>(const CallOrder&) const = default;
};

/// A search must read whole each session that the index cannot serve. If those are too many for one
/// page, it divides all sessions into groups by their keys, and searches the newest group first.
struct SessionGroup {
  /// 0 until it is known how many fit.
  std::int64_t first_key = 0;
  std::int64_t last_key = INT64_MAX;
};

/// Where a search goes on.
struct SearchCursor {
  /// Throws `std::invalid_argument`. Empty text is the start.
  static SearchCursor parse(const std::string& text);
  [[nodiscard]] std::string text() const;

  /// With the calls below this.
  CallOrder after;
  /// The index has been brought up to date as far as the session with this key.
  std::int64_t backlog = 0;
  SessionGroup group;
};

/// The newest calls that a query has matched so far.
class FoundCalls {
 public:
  /// Throws `std::invalid_argument`.
  explicit FoundCalls(AuditQuery asked);

  void add(PlacedCall call, const SessionSummary& session, const std::string& tenant);

  /// Searches a session without the index, once. A host may have it for `hosted_tenant`. Gives how
  /// many records it read.
  Task<std::size_t> read_whole(JournalStore& store, std::string session,
                               std::string hosted_tenant = {});
  [[nodiscard]] bool has_read_whole(const std::string& session) const {
    return read_whole_.contains(session);
  }

  /// How many more it takes to fill a page, and to know that there is another.
  [[nodiscard]] std::size_t missing() const { return query.limit + 1 - calls_.size(); }
  /// Whether no call of that time or older could be on the page.
  [[nodiscard]] bool is_full_above(std::int64_t time) const {
    return missing() == 0 && calls_.rbegin()->first.time > time;
  }

  /// `unsearched` is the time of the newest call that may have been left out, if any has.
  AuditPage take_page(std::optional<std::int64_t> unsearched = {});

  const AuditQuery query;
  const CallFilter filter;
  const SearchCursor cursor;
  SessionGroup group = cursor.group;

 private:
  [[nodiscard]] bool takes(const std::string& tenant, const std::string& workspace) const;

  std::map<CallOrder, FoundCall, std::greater<>> calls_;
  std::set<std::string> read_whole_;
  std::map<std::string, std::string> damaged_;
};

}  // namespace tenter
