#include "search/found_calls.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include <tenter/io/text.hpp>

#include "async/blocking.hpp"
#include "audit/session_pager.hpp"
#include "store/chain.hpp"

namespace tenter {

SearchCursor SearchCursor::parse(const std::string& text) {
  SearchCursor cursor;
  if (text.empty()) return cursor;
  static const RE2 form{R"((\d+)\.(\d+)\.(\d+)\.(\d+)\.(\d+)\.(\d+)\.(.*))"};
  auto& [time, session, step, index] = cursor.after;
  if (!RE2::FullMatch(text, form, &cursor.group.first_key, &cursor.group.last_key, &cursor.backlog,
                      &time, &step, &index, &session)) {
    throw std::invalid_argument{fmt::format(
        "\"{}\" is no place in a search; give the one that an earlier search named, or none",
        preview(text))};
  }
  return cursor;
}

std::string SearchCursor::text() const {
  return fmt::format("{}.{}.{}.{}.{}.{}.{}", group.first_key, group.last_key, backlog, after.time,
                     after.step, after.index, after.session);
}

FoundCalls::FoundCalls(AuditQuery asked)
    : query{std::move(asked)}, filter{query.filter}, cursor{SearchCursor::parse(query.after)} {
  if (query.limit < 1 || query.limit > AuditQuery::max_limit) {
    throw std::invalid_argument{
        fmt::format("a page's limit is from 1 to {}", AuditQuery::max_limit)};
  }
}

bool FoundCalls::takes(const std::string& tenant, const std::string& workspace) const {
  return query.tenant.value_or(tenant) == tenant &&
         (query.workspace.empty() || query.workspace.native() == workspace);
}

void FoundCalls::add(PlacedCall call, const SessionSummary& session, const std::string& tenant) {
  CallOrder order{ticks_of(call.time), call.entry.session_id, call.entry.step, call.index};
  if (order >= cursor.after || !call.entry.inherited_from.empty() ||
      !takes(tenant, session.workspace))
    return;
  calls_.insert_or_assign(std::move(order), FoundCall{std::move(call.entry), session, tenant});
  if (calls_.size() > query.limit + 1) calls_.erase(std::prev(calls_.end()));
}

Task<std::size_t> FoundCalls::read_whole(JournalStore& store, std::string session,
                                         std::string hosted_tenant) {
  if (!read_whole_.insert(session).second) co_return 0;
  const SessionQuery one{.session_id = session, .include_deleted = true};
  const std::vector<SessionSummary> listed = co_await store.list(one);
  if (listed.empty()) co_return 0;
  const StoredSession stored = co_await read_among_others(store, session);
  const std::size_t count = stored.records.size();
  const auto* opened = stored.records.empty() ? nullptr : stored.records[0].as<record::Opened>();
  const std::string tenant = tenant_of(opened, std::move(hosted_tenant));
  if (!takes(tenant, listed.front().workspace)) co_return count;
  if (!stored.damage.empty()) damaged_[session] = stored.damage;
  // The audit takes a fork's calls for its own, if it stops short of where the fork began.
  const auto ends_copy = [&](const Record& record) {
    const auto* forked = record.as<record::Forked>();
    return forked && forked->session == opened->forked_from;
  };
  if (opened && !opened->forked_from.empty() && std::ranges::none_of(stored.records, ends_copy))
    co_return count;
  co_await blocking([&] {
    for (PlacedCall& call : fold_calls(session, whole_trail(stored, summary_of(stored)), filter))
      add(std::move(call), listed.front(), tenant);
  });
  co_return count;
}

AuditPage FoundCalls::take_page(std::optional<std::int64_t> unsearched) {
  AuditPage page{.damaged = std::move(damaged_)};
  if (group.first_key > 1) page.next = SearchCursor{.group = {0, group.first_key - 1}}.text();
  if (unsearched) page.next = SearchCursor{.after = {*unsearched + 1}, .group = group}.text();
  const CallOrder* last = nullptr;
  for (auto& [order, call] : calls_) {
    if (order.time <= unsearched) break;
    if (page.calls.size() == query.limit) {
      page.next = SearchCursor{.after = *last, .group = group}.text();
      break;
    }
    page.calls.push_back(std::move(call));
    last = &order;
  }
  return page;
}

json::object to_json(const FoundCall& found) {
  json::object out = to_json(found.call);
  if (found.call.origin) out["root_session_id"] = found.session.session_id;
  out["title"] = found.session.title;
  out["workspace"] = to_utf8(found.session.workspace);
  if (!found.tenant.empty()) out["tenant"] = found.tenant;
  return out;
}

}  // namespace tenter
