#include "runs/expiry.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <tenter/io/cancellation.hpp>
#include <tenter/io/text.hpp>

#include "async/uncancellable.hpp"
#include "log/log.hpp"
#include "text/exception_text.hpp"

namespace tenter {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t page_size = 100;
/// A search reads the index of all idle sessions.
constexpr Duration min_search_interval = 250ms;
constexpr Duration max_search_interval = 1min;

/// `?1` is the lifetime. `since` moves whenever a host gives up a lease, as after a run or an undo,
/// and `updated` also for a run outside any host.
constexpr std::string_view is_unused = R"(
  h.created < clock() - ?1 AND h.since < clock() - ?1
  AND (SELECT updated FROM sessions s WHERE s.id = h.id) < clock() - ?1)";

class Expiry {
 public:
  Expiry(HostContext& context, Dispatcher& dispatcher)
      : context_{context},
        dispatcher_{dispatcher},
        lifetime_{context.options.limits.session_lifetime / 1us} {}

  Task<> remove_all() {
    static const std::string sql = fmt::format(R"(
      SELECT tenant, created, id FROM hosted h
      WHERE status = 'idle' AND (tenant, created, id) > (?2, ?3, ?4)
        AND (node IS NULL AND volume IN ('', ?5) AND {}) IS TRUE
      ORDER BY status, tenant, created, id LIMIT ?6)",
                                               is_unused);
    SessionKey last;
    std::int64_t created = 0;
    for (bool has_more = true; has_more;) {
      const auto found = co_await context_.store->query(
          {Statement{sql, lifetime_, last.tenant, created, last.id, context_.volume, page_size}});
      has_more = found[0].size() == page_size;
      for (const Row& row : found[0]) {
        if (!dispatcher_.is_open()) co_return;
        last = {row.text("tenant"), row.text("id")};
        created = row.integer("created");
        co_await remove(last);
      }
    }
  }

 private:
  Task<> remove(SessionKey key) {
    std::optional<HostedSession> removed;
    try {
      co_await dispatcher_.under_lease(key.id, SessionStatus::idle, [&]() -> Task<> {
        if (!co_await is_still_unused(key.id)) co_return;
        HostedSession session = co_await context_.tables.find(key);
        co_await dispatcher_.erase(session);
        removed = std::move(session);
      });
      if (removed && context_.options.on_expired) co_await context_.options.on_expired(*removed);
    } catch (const Outage&) {
      throw;
    } catch (const JournalError& error) {
      // A message that comes at the last moment makes it busy, and it stays.
      if (error.kind != JournalError::Kind::busy) report_failure(key);
    } catch (...) {
      report_failure(key);
    }
  }

  /// It may have had a whole run since it was found.
  Task<bool> is_still_unused(std::string session) {
    static const std::string sql =
        fmt::format("SELECT 1 FROM hosted h WHERE id = ?2 AND ({}) IS TRUE", is_unused);
    co_return !(co_await context_.store->query({Statement{sql, lifetime_, session}}))[0].empty();
  }

  static void report_failure(const SessionKey& session) {
    log_error("session {} has expired, but not all of it was removed: {}", session.id,
              printable_line(current_exception_text()));
  }

  HostContext& context_;
  Dispatcher& dispatcher_;
  std::int64_t lifetime_;
};

}  // namespace

Task<> expire_sessions(HostContext& context, Dispatcher& dispatcher) {
  const auto caller = co_await asio::this_coro::cancellation_state;
  const Duration interval = std::clamp<Duration>(
      std::min<std::chrono::seconds>(context.options.limits.session_lifetime, 1h) / 4,
      min_search_interval, max_search_interval);
  Expiry expiry{context, dispatcher};
  for (Condition pause; dispatcher.is_open() && !is_cancelled(caller);) {
    try {
      co_await uncancellable(shielded(expiry.remove_all()));
    } catch (const JournalError& error) {
      log_debug("no session has expired: {}", printable_line(error.what()));
    }
    if (!is_cancelled(caller)) co_await pause.wait(deadline_after(interval));
  }
}

}  // namespace tenter
