#include "fleet/fleet.hpp"

#include <set>
#include <utility>

#include <fmt/format.h>

#include "text/slices.hpp"

namespace tenter {
namespace {

// A notice is one of these words and its fields, with spaces between. Nodes of two releases may
// hear each other, so a word keeps its fields, and an unknown one is passed over.
constexpr std::string_view work = "work";
constexpr std::string_view news = "news";        // SESSION
constexpr std::string_view reader = "reader";    // SESSION NODE
constexpr std::string_view partial = "partial";  // SESSION
constexpr std::string_view changed = "changed";  // SESSION
constexpr std::string_view stored = "stored";    // SESSION LENGTH
constexpr std::string_view live = "live";        // SESSION LENGTH TYPE JSON

Statement add_watchers(Statement::List sessions, const std::string& node) {
  return Statement{R"(
    INSERT INTO watchers SELECT session, id FROM unnest(?1) session, nodes WHERE id = ?2
    ON CONFLICT DO NOTHING)",
                   std::move(sessions), node};
}

std::int64_t take_number(std::string_view& fields) {
  return Row::integer_of(take_field(fields, " "));
}

}  // namespace

Task<> Fleet::join() {
  if (membership_.hosts == 0) membership_.network = co_await store_->start_hosting();
  ++membership_.hosts;
  network_ = membership_.network;
}

void Fleet::leave() {
  network_ = nullptr;
  if (--membership_.hosts == 0) store_->stop_hosting();
}

void Fleet::announce_work() {
  if (network_) network_->tell_others(work);
}

void Fleet::announce_updates(std::string_view session) {
  if (network_) network_->tell_others(fmt::format("{} {}", news, session));
}

void Fleet::refresh(std::string_view session) {
  feeds_.refresh(session);
  if (network_) network_->tell_others(fmt::format("{} {}", changed, session));
}

void Fleet::advance(std::string_view node, std::string_view session, std::int64_t length) {
  if (network_) network_->tell(node, fmt::format("{} {} {}", stored, session, length));
}

void Fleet::relay(std::string_view node, std::string_view session, std::int64_t length,
                  const StreamedEvent& delta) {
  if (network_)
    network_->tell(node,
                   fmt::format("{} {} {} {} {}", live, session, length, delta.type, delta.json));
}

/// A run that begins later finds the row.
Task<> Fleet::watch(std::string session, bool wants_partial) {
  if (!network_) co_return;
  const std::string node = status().node;
  const auto results = co_await store_->execute(
      {session},
      {add_watchers(Statement::List(1, session), node),
       Statement{"SELECT node FROM hosted WHERE id = ?1 AND node != ?2", session, node}});
  if (!network_ || results[1].empty()) co_return;
  const std::string& runner = results[1][0].text("node");
  network_->tell(runner, fmt::format("{} {} {}", reader, session, node));
  if (wants_partial) network_->tell(runner, fmt::format("{} {}", partial, session));
}

Task<std::vector<Hint>> Fleet::listen() {
  std::vector<Hint> hints;
  for (const std::string& notice : co_await network_->listen()) {
    std::string_view fields = notice;
    const std::string_view word = take_field(fields, " ");
    const std::string session{take_field(fields, " ")};
    if (word == work) hints.push_back({Hint::Kind::work});
    if (word == news) hints.push_back({Hint::Kind::updates, session});
    if (word == reader) hints.push_back({Hint::Kind::reader, session, std::string{fields}});
    if (word == partial) hints.push_back({Hint::Kind::partial, session});
    if (word == changed) feeds_.refresh(session);
    if (word == stored) feeds_.advance(session, take_number(fields));
    if (word != live) continue;
    const std::int64_t length = take_number(fields);
    const std::string_view type = take_field(fields, " ");
    feeds_.relay(session, length, {0, std::string{type}, std::string{fields}});
  }
  co_return hints;
}

Task<std::vector<Hint>> Fleet::review_readers() {
  std::vector<Hint> hints;
  if (!network_) co_return hints;
  const std::string node = status().node;
  const auto found = co_await store_->query(
      {Statement{"SELECT session, length, status FROM watchers JOIN sessions ON id = session "
                 "WHERE node = ?1",
                 node},
       Statement{R"(
         SELECT session, node FROM watchers
         WHERE session = ANY (ARRAY (SELECT id FROM hosted WHERE node = ?1)) AND node != ?1)",
                 node}});
  for (const Row& row : found[1])
    hints.push_back({Hint::Kind::reader, row.text("session"), row.text("node")});

  std::set<std::string_view> known;
  Statement::List gone;
  for (const Row& row : found[0]) {
    const std::string& session = row.text("session");
    known.insert(session);
    if (!feeds_.has_reader(session)) gone.push_back(session);
    row.text("status") == deleted_status ? feeds_.refresh(session)
                                         : feeds_.advance(session, row.integer("length"));
  }
  // The rows go with a lease.
  Statement::List missing = feeds_.sessions();
  std::erase_if(missing, [&](const std::string& session) { return known.contains(session); });
  if (gone.empty() && missing.empty()) co_return hints;
  for (const std::string& session : missing) feeds_.refresh(session);
  co_await store_->execute(
      {}, {Statement{"DELETE FROM watchers WHERE session = ANY (?1) AND node = ?2", std::move(gone),
                     node},
           add_watchers(std::move(missing), node)});
  co_return hints;
}

}  // namespace tenter
