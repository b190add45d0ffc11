#pragma once

#include "store/statement.hpp"
#include "store/store.hpp"

// What all walks over many sessions have in common.

namespace tenter {

/// Whose a session is. A fork that no host has is its maker's, and not the tenant's. `opened` is
/// null if the first record is damaged or deleted.
std::string tenant_of(const record::Opened* opened, std::string hosted_tenant);
std::string tenant_of(const StoredSession& stored, std::string hosted_tenant);
/// For a row of `sessions` that was selected with `tenant_columns`.
std::string tenant_of(const Row& session);

inline constexpr std::string_view tenant_columns = R"(
  (SELECT tenant FROM hosted WHERE hosted.id = sessions.id) AS hosted_tenant,
  (SELECT body FROM records WHERE session = sessions.key AND sequence = 1) AS first_record)";

/// An SQL condition that leaves out what a host has for tenants other than `parameter`.
std::string may_belong_to(std::string_view parameter);

/// Like `JournalStore::read`, but an unknown record is damage, so that the walk can go on.
Task<StoredSession> read_among_others(JournalStore& store, std::string session);

/// Lists the sessions that match a query, a page at a time. Deleted ones are left out.
class SessionPager {
 public:
  enum class Order {
    oldest_first,
    newest_first,
    /// Those of one workspace together, and the oldest of them first.
    by_workspace,
  };

  struct Entry {
    std::string session_id;
    std::string workspace;
    /// 0 for a journal in memory.
    std::int64_t records = 0;
  };

  SessionPager(const Journal& journal, TrailQuery query, Order order = Order::oldest_first)
      : store_{JournalStore::of(journal)},
        query_{std::move(query)},
        order_{order},
        key_{order == Order::newest_first ? INT64_MAX : 0} {}

  [[nodiscard]] bool has_more() const { return has_more_; }
  /// A page may be empty before the end.
  Task<std::vector<Entry>> next();

 private:
  [[nodiscard]] std::string select_page() const;
  Task<std::vector<Entry>> all_in_memory();

  std::shared_ptr<JournalStore> store_;
  TrailQuery query_;
  Order order_;
  /// With `workspace_`, the last that was listed.
  std::int64_t key_;
  std::string workspace_;
  bool has_more_ = true;
};

}  // namespace tenter
