#include <random>
#include <thread>

#include <boost/asio/detached.hpp>

#include <tenter/journal/evidence.hpp>

#include "audit/hook_summary.hpp"
#include "audit/trail.hpp"
#include "search/index_check.hpp"
#include "search/indexer.hpp"
#include "store/chain.hpp"
#include "support/stores.hpp"

namespace tenter::test {
namespace {

const WallTime start{std::chrono::hours{490'000}};
const Strings tool_names{"read_file", "write_file", "run_command", "mcp__git__log", "web_fetch"};
const Strings file_names{"package.json", "web/package.json", "src/a.c",      "src/deep/b.h",
                         "app/[id]/x",   "/etc/hosts",       "../w1/up.txt", "cafe\u0301.md",
                         "bad\xff.c",    "a.c/inner",        ".env",         "/w0/src/whole.c"};
const Strings host_names{"example.com", "api.example.com", "registry.npmjs.org", "127.0.0.1",
                         "::1"};
const Strings hook_names{"risk_guard", "lint", "late one", "auto_format"};

MessagePtr message(Message content) {
  return std::make_shared<const Message>(std::move(content));
}

class Dice {
 public:
  explicit Dice(unsigned seed) : engine_{seed} {}

  int below(std::size_t bound) { return static_cast<int>(engine_() % bound); }
  bool one_in(std::size_t odds) { return below(odds) == 0; }
  /// The first are the most common.
  std::string pick(const Strings& from) { return from[below(below(from.size()) + 1)]; }
  std::string any(const Strings& from) { return from[below(from.size())]; }

 private:
  std::mt19937 engine_;
};

/// Makes up a session with every kind of record that the audit reads.
class Author {
 public:
  Author(Dice& dice, const std::string& workspace, const std::string& tenant)
      : dice_{dice}, time_{start + 1ms * dice.below(200)} {
    add(0, record::Opened{workspace, tenant});
    add(0, record::Prompt{message({.text = "In " + workspace})});
  }

  void fork_from(const std::string& original) {
    std::get<record::Opened>(records[0].body).forked_from = original;
    add(0, record::Forked{original, steps_[0] + 1});
  }

  void run(int steps) {
    add(0, record::RunStarted{});
    for (int i = 0; i < steps; ++i) step(0, 0);
    add(0, record::RunFinished{});
    if (dice_.one_in(4)) add(0, record::Moved{"/w" + std::to_string(dice_.below(3))});
  }

  std::vector<Record> records;

 private:
  void add(int child, Record::Body body) {
    // Clocks stand still, and go back.
    time_ += dice_.one_in(3) ? 0us : 1us * (dice_.below(3000) - 300);
    if (child != 0)
      body = record::Nested{child, std::make_shared<const Record>(Record{std::move(body), time_})};
    records.push_back({std::move(body), time_});
  }

  PackedHooks some_hooks() {
    PackedHooks hooks;
    if (dice_.one_in(2)) hooks.push_back({.name = dice_.pick(hook_names), .verdict = "proceed"});
    return hooks;
  }

  void step(int child, int depth) {
    Message reply{.role = Role::assistant};
    record::Replied replied;
    for (int i = dice_.below(4); i > 0; --i) {
      const bool has_secret = dice_.one_in(5);
      reply.calls.push_back({fmt::format("c{}", i), dice_.pick(tool_names),
                             has_secret ? R"({"a":["hunter2"]})" : R"({"a":{"b":"say \"Été\""}})"});
      replied.redacted_args.emplace_back(has_secret ? R"({"a":["[REDACTED]"]})" : "");
    }
    const std::size_t calls = reply.calls.size();
    replied.message = message(std::move(reply));
    add(child, std::move(replied));
    if (++steps_[child]; calls > 0) with_calls_.emplace_back(child, steps_[child]);
    for (std::size_t index = 0; index < calls; ++index) call(child, depth, index);
  }

  void call(int child, int depth, std::size_t index) {
    CallTrace trace{.paths = {dice_.any(file_names)}, .hooks = some_hooks()};
    if (dice_.one_in(8)) trace.args = R"({"rewritten":7391})";
    if (dice_.one_in(6)) {
      add(child, record::Asked{.index = index, .hooks = some_hooks()});
      add(child, record::Answered{index, true, dice_.pick({"ann", "bob", "cancellation"})});
      add(child, record::Granted{{"Read"}});
      trace.decided_by = "ann";
      trace.decider = Decider::approver;
    } else if (!dice_.one_in(9)) {
      trace.decided_by = dice_.pick({"mode:default", "rule:Read"});
      trace.decider = trace.decided_by.starts_with("mode") ? Decider::mode : Decider::rule;
    }
    record::Intent intent{.index = index, .trace = std::move(trace)};
    const int spawned = depth < 2 && dice_.one_in(14) ? ++children_ : 0;
    if (spawned != 0) intent.child = spawned;
    intent.agent = spawned != 0 ? "explore" : "";
    add(child, std::move(intent));
    for (int i = spawned == 0 ? 0 : dice_.below(depth == 0 ? 20 : 3); i > 0; --i)
      step(spawned, depth + 1);
    if (dice_.one_in(4)) {
      record::Changed changed{index, {dice_.pick(file_names)}};
      if (dice_.one_in(4)) changed.rejected = {"rejected.txt"};
      if (dice_.one_in(25)) changed.total = 30'000;
      add(child, std::move(changed));
    }
    if (dice_.one_in(3)) add_late_record();
    add(child, record::Result{
                   .index = index,
                   .message = message({.text = dice_.pick({"fine", "No such FILE", "\xff end"})}),
                   .outcome = static_cast<Outcome>(dice_.below(dice_.below(6) + 1)),
                   .trace = {.hooks = some_hooks()}});
  }

  void add_late_record() {
    const auto [child, step] = with_calls_[dice_.below(with_calls_.size())];
    const std::string id = child_call_id(child, "c1");
    if (dice_.one_in(2)) {
      const AuditConnection to{dice_.any(host_names), dice_.one_in(2) ? 443 : 80, false,
                               dice_.pick({"bob", "registry"})};
      if (dice_.one_in(2)) add(child, record::Connecting{step, id, to.host, to.port});
      if (!dice_.one_in(4)) add(child, record::Connected{step, id, to, some_hooks()});
    } else if (dice_.one_in(2)) {
      add(child, record::Hooked{{.name = "async one", .verdict = "proceed"}, step, id});
    } else {
      add(child, record::Changed{.paths = {"build/late.o"}, .step = step, .call_id = id});
    }
  }

  Dice& dice_;
  WallTime time_;
  std::map<int, int> steps_;
  std::vector<std::pair<int, int>> with_calls_;
  int children_ = 0;
};

AuditQuery some_query(Dice& dice) {
  static const Strings paths{
      "package.json", "/package.json", "*.c",          "src/",      "src/**/*.{c,h}",
      "app/[id]/x",   "hosts",         "caf\u00e9.md", "/w0/src/*", "/w1/src/a.c",
      "w1",           "a.?",           "rejected.txt", "build",     "{web,x}/package.json",
      "./src/a.c",    ".env",          "nothing"};
  AuditQuery query{.limit = static_cast<std::size_t>(dice.one_in(2) ? 1000 : 15 + dice.below(60))};
  AuditFilter& filter = query.filter;
  const std::array<std::function<void()>, 12> conditions{
      [&] {
        filter.tool = dice.any({"web_fetch", "Read|Write", "Bash", "mcp__.*", "^(?!read).*"});
      },
      [&] { filter.outcome = static_cast<Outcome>(dice.below(6)); },
      [&] { filter.path = dice.any(paths); },
      [&] { filter.path = dice.any(paths); },
      [&] { filter.step = 1 + dice.below(20); },
      [&] { filter.since = start + 1ms * dice.below(300); },
      [&] { filter.until = start + 1ms * dice.below(300); },
      [&] {
        filter.host =
            dice.any({"Example.COM.", "*.example.com", "localhost:80", "*", "[::1]", "*.0.1"});
      },
      [&] {
        filter.decided_by =
            dice.any({"ann", "bob", "registry", "approver", "rule:Read", "mode", "none"});
      },
      [&] { filter.hook = dice.one_in(4) ? "async one" : dice.any(hook_names); },
      [&] { filter.text = dice.any({"such file", "\"éTÉ\"", "redacted", "7391", "end"}); },
      [&] { dice.one_in(2) ? void(query.tenant = "t1") : void(query.workspace = "/w1"); }};
  for (int i = dice.below(3); i >= 0; --i) conditions.at(dice.below(conditions.size()))();
  filter.exact_args = dice.one_in(8);
  return query;
}

/// A journal, and the sessions that are being written to it.
struct Searched {
  struct Script {
    std::string id;
    std::vector<Record> records;
    std::int64_t stored = 0;
  };

  void store_some(Script& script, std::int64_t count) {
    count = std::min(count, std::ssize(script.records) - script.stored);
    if (count == 0) return;
    const auto first = script.records.begin() + script.stored;
    loop.run(store->append(script.id, script.stored, {first, first + count}));
    script.stored += count;
  }

  void store_all(const std::string& id, const std::vector<Record>& records) {
    Script script{id, records};
    store_some(script, INT32_MAX);
    store->release(id);
  }

  /// Follows `next` to the end.
  AuditPage search_all(AuditQuery query) {
    AuditPage all;
    do {
      AuditPage page = loop.run(journal.search(query));
      REQUIRE(page.calls.size() <= query.limit);
      std::ranges::move(page.calls, std::back_inserter(all.calls));
      all.damaged.merge(page.damaged);
      query.after = page.next;
    } while (!query.after.empty());
    return all;
  }

  /// Holds some searches against each session's own audit. Gives how many calls they found.
  std::size_t compare(Dice& dice, int searches) {
    std::vector<std::pair<SessionSummary, StoredSession>> sessions;
    for (const SessionSummary& session : loop.run(journal.sessions()))
      sessions.emplace_back(session, loop.run(store->read(session.session_id)));
    std::size_t total = 0;
    for (int i = 0; i < searches; ++i) {
      const AuditQuery query = i == 0 ? AuditQuery{.limit = 1000} : some_query(dice);
      Strings expected;
      for (const auto& [session, stored] : sessions) add_audit(session, stored, query, expected);
      Strings found;
      Strings times;
      for (const FoundCall& call : search_all(query).calls) {
        found.push_back(text_of(call));
        times.push_back(call.call.timestamp);
      }
      const AuditFilter& filter = query.filter;
      CAPTURE(i, filter.tool, filter.path, filter.host, filter.decided_by, filter.hook,
              filter.text);
      REQUIRE(std::ranges::is_sorted(times, std::greater{}));
      REQUIRE(found.size() == expected.size());
      std::ranges::sort(found);
      std::ranges::sort(expected);
      REQUIRE(found == expected);
      total += i == 0 ? 0 : found.size();
    }
    return total;
  }

  static std::string text_of(const FoundCall& found) {
    return json::serialize(to_json(found)) + found.call.result + found.session.status;
  }

  static void add_audit(const SessionSummary& session, const StoredSession& stored,
                        const AuditQuery& query, Strings& calls) {
    const auto& opened = *stored.records.at(0).as<record::Opened>();
    const std::string tenant = opened.forked_from.empty() ? opened.tenant : "";
    if (query.tenant.value_or(tenant) != tenant) return;
    if (!query.workspace.empty() && query.workspace != session.workspace) return;
    for (AuditEntry& call : build_trail(session.session_id, stored, query.filter).calls) {
      if (call.inherited_from.empty()) calls.push_back(text_of({std::move(call), session, tenant}));
    }
  }

  std::string index_damage_of(const std::string& id) {
    auto* database = dynamic_cast<SqlStore*>(store.get());
    return database ? loop.run(index_damage(*database, id)) : "";
  }

  Rows rows(std::string_view sql) {
    return loop.run(dynamic_cast<SqlStore&>(*store).query({Statement{sql}})).at(0);
  }
  void run_sql(std::string_view sql) {
    loop.run(dynamic_cast<SqlStore&>(*store).execute({}, {Statement{sql}}));
  }

  Journal journal;
  std::shared_ptr<JournalStore> store = JournalStore::of(journal);
  Loop loop;
};

/// One call a step, each with a time and a path of its own.
std::vector<Record> plain_session(int steps, const std::string& folder, WallTime time = start) {
  std::vector<Record> records{{record::Opened{"/w", folder}, time}, {record::RunStarted{}, time}};
  for (int step = 1; step <= steps; ++step) {
    time += 1ms;
    records.push_back({record::Replied{message({.calls = {{"c", "read_file", "{}"}}})}, time});
    CallTrace trace{.paths = {fmt::format("{}/{}", folder, step)}};
    records.push_back({record::Result{.message = message({.text = fmt::format("<{}>", step)}),
                                      .trace = std::move(trace)},
                       time});
  }
  records.push_back({record::RunFinished{}, time});
  return records;
}

}  // namespace

TEST_CASE("a search gives exactly the calls of each session's own audit", "[store]") {
  const char* chosen = std::getenv("TENTER_TEST_SEED");
  const unsigned seed = chosen ? static_cast<unsigned>(std::stoul(chosen)) : 1;
  CAPTURE(seed);
  const Scratch folder;
  Searched rig{each_journal(folder, true)};
  Dice dice{seed};
  std::vector<Searched::Script> scripts;
  for (int i = 0; i < 6; ++i) {
    Author author{dice, fmt::format("/w{}", i % 3), fmt::format("t{}", i % 2)};
    author.run(dice.below(22));
    scripts.push_back({fmt::format("s{}", i), author.records});
    // A fork, and a fork of that. Each is stored whole.
    for (int depth = 0; i == 0 && depth < 2; ++depth) {
      author.fork_from(scripts.back().id);
      const auto copied = std::ssize(author.records);
      author.run(3);
      scripts.push_back({fmt::format("fork{}", depth), author.records});
      rig.store_some(scripts.back(), copied);
    }
  }

  std::size_t found = 0;
  for (int round = 0; round < 4; ++round) {
    for (Searched::Script& script : scripts) rig.store_some(script, 1 + dice.below(40UL << round));
    if (round > 0) {
      // Its process dies, wherever it is.
      rig.store->release(scripts.back().id);
      if (round == 2) rig.loop.run(rig.journal.remove(scripts.back().id));
      scripts.pop_back();
    }
    found += rig.compare(dice, round < 3 ? 6 : 24);
    for (const Searched::Script& script : scripts) CHECK(rig.index_damage_of(script.id).empty());
  }
  CHECK(found > 100);
}

TEST_CASE("text is sought in what is shown, and never in a secret", "[store]") {
  const Scratch folder;
  Searched rig{each_journal(folder, true)};
  std::vector<Record> records = plain_session(1, "a");
  records[2].body = record::Replied{
      .message = message({.calls = {{"c", "run_command", R"({"command":"login \"É\" hunter2"})"}}}),
      .redacted_args = {R"({"command":"login \"É\" [REDACTED]"})"}};
  rig.store_all("s", records);
  const bool exact = GENERATE(false, true);
  const auto count = [&](const char* text) {
    return rig.search_all({.filter = {.exact_args = exact, .text = text}}).calls.size();
  };
  CHECK(count("hunter") == 0);
  CHECK(count("command") == 0);
  CHECK(count("LOGIN \"é\" [red") == 1);
  CHECK(count("<1>") == 1);
  CHECK_THROWS_WITH(count("\xff"), has("UTF-8"));
}

TEST_CASE("a host is found as the sandbox's lists would name it") {
  const Scratch folder;
  Searched rig{Journal::sqlite(folder / "journal.db")};
  std::vector<Record> records = plain_session(2, "a");
  records.push_back({record::Connected{1, "c", {"api.example.com", 443}}});
  records.push_back({record::Connected{2, "c", {"127.0.0.1", 5432}}});
  rig.store_all("s", records);
  const auto [host, step] = GENERATE(table<std::string, int>({{"API.example.com", 1},
                                                              {"*.example.com", 1},
                                                              {"localhost:5432", 2},
                                                              {"example.com", 0},
                                                              {"localhost:80", 0}}));
  const AuditPage page = rig.search_all({.filter = {.host = host}});
  REQUIRE(page.calls.size() == (step == 0 ? 0 : 1));
  for (const FoundCall& found : page.calls) CHECK(found.call.step == step);
}

TEST_CASE("a search names a damaged session, whenever the damage was done", "[store]") {
  const Scratch folder;
  Searched rig{each_journal(folder, false)};
  rig.store_all("a", plain_session(4, "a"));
  rig.store_all("b", plain_session(4, "b"));
  if (GENERATE(false, true)) REQUIRE(rig.search_all({}).calls.size() == 8);
  rig.run_sql(GENERATE("UPDATE records SET body = replace(body, 'a/3', 'a/9')",
                       "DELETE FROM records WHERE sequence = 8 AND session = (SELECT key FROM "
                       "sessions WHERE id = 'a')"));

  const AuditPage all = rig.search_all({});
  CHECK(all.calls.size() == 6);
  REQUIRE(all.damaged.size() == 1);
  CHECK_THAT(all.damaged.at("a"), has("record 8 of 11"));
  CHECK(rig.search_all({.filter = {.path = "a/3"}}).damaged.size() == 1);
  CHECK(rig.search_all({.tenant = "b"}).damaged.empty());
}

TEST_CASE("a search verifies the records that it reads", "[store]") {
  const Scratch folder;
  Searched rig{each_journal(folder, false)};
  rig.store_all("a", plain_session(4, "a"));
  if (GENERATE(false, true)) REQUIRE(rig.search_all({}).calls.size() == 4);
  // Damage to the disk runs no trigger. Here, what the trigger did is taken back.
  rig.run_sql("UPDATE records SET body = replace(body, '<3>', '<9>')");
  rig.run_sql("UPDATE index_backlog SET suspect = 0");
  CHECK(rig.search_all({}).damaged.contains("a"));
}

TEST_CASE("a damaged index costs a search nothing but time", "[store]") {
  const Scratch folder;
  Searched rig{each_journal(folder, false)};
  Searched::Script script{"s", plain_session(4, "s")};
  rig.store_some(script, 6);
  REQUIRE(rig.search_all({}).calls.size() == 2);
  rig.run_sql(
      GENERATE("UPDATE index_chunks SET body = '{}'", "UPDATE index_states SET body = '['"));
  CHECK(rig.search_all({}).calls.size() == 2);
  rig.store_some(script, 6);
  const AuditPage page = rig.search_all({});
  CHECK((page.calls.size() == 4 && page.damaged.empty()));
}

TEST_CASE("an index that could hide a call is found, and made again", "[store]") {
  const Scratch folder;
  Searched rig{each_journal(folder, false)};
  Searched::Script script{"s", plain_session(30, "s")};
  rig.store_some(script, 38);
  REQUIRE(rig.search_all({}).calls.size() == 18);
  Strings edits{"DELETE FROM index_chunks WHERE number = 0",
                "UPDATE index_chunks SET body = replace(body, 's/3', 's/x')",
                "UPDATE index_chunks SET b0 = 0, b1 = 0",
                "UPDATE index_chunks SET newest = 1",
                "UPDATE index_chunks SET tenant = 'other'",
                "UPDATE index_chunks SET workspace = 1",
                "UPDATE index_chunks SET child = 1",
                "DELETE FROM index_states",
                "DELETE FROM index_backlog",
                "UPDATE sessions SET indexed = length",
                "UPDATE sessions SET indexed = 1000"};
  if (folder.contains("journal.db"))
    edits.emplace_back("UPDATE index_chunks SET oldest = CAST(oldest AS BLOB)");
  for (std::size_t calls = 18; const std::string& edit : edits) {
    CAPTURE(edit);
    rig.store_some(script, 2);
    CHECK(rig.index_damage_of("s").empty());
    rig.run_sql(edit);
    CHECK_THAT(rig.index_damage_of("s"), has("--reindex"));
    CHECK(rig.loop.run(reindex(rig.journal)).corrected == 1);
    CHECK(rig.search_all({.filter = {.path = "s/*"}, .tenant = "s"}).calls.size() == ++calls);
  }
}

TEST_CASE("chunks that belong to no session hide no others", "[store]") {
  const Scratch folder;
  Searched rig{each_journal(folder, false)};
  rig.store_all("s", plain_session(2, "s"));
  REQUIRE(rig.search_all({}).calls.size() == 2);
  rig.run_sql(R"(
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 600)
    INSERT INTO index_chunks SELECT 999, 0, i, tenant, workspace, oldest, newest + i,
      b0, b1, b2, b3, b4, b5, b6, b7, body FROM n, index_chunks)");
  CHECK(rig.search_all({}).calls.size() == 2);
}

TEST_CASE("reindexing clears the mark of a repaired session, and of no other", "[store]") {
  const Scratch folder;
  Searched rig{each_journal(folder, false)};
  rig.store_all("a", plain_session(4, "a"));
  rig.run_sql("UPDATE records SET body = replace(body, '<3>', '<9>')");
  CHECK(rig.loop.run(reindex(rig.journal)).damaged.contains("a"));
  CHECK(rig.search_all({.filter = {.path = "absent"}}).damaged.contains("a"));
  rig.run_sql("UPDATE records SET body = replace(body, '<9>', '<3>')");
  CHECK(rig.loop.run(reindex(rig.journal)).damaged.empty());
  CHECK(rig.rows("SELECT session FROM index_backlog").empty());
  CHECK(rig.search_all({}).calls.size() == 4);
}

TEST_CASE("a page reads only so many sessions whole", "[store]") {
  const Scratch folder;
  Searched rig{each_journal(folder, false)};
  constexpr int sessions = 260;
  for (int i = 0; i < sessions; ++i)
    rig.store_all(std::to_string(i), plain_session(1, "a", start + i * 1s));
  rig.run_sql("UPDATE records SET body = body WHERE session NOT IN (1, 100)");
  const AuditPage first = rig.loop.run(rig.journal.search({.limit = 1000}));
  CHECK(first.calls.size() == 257);
  const AuditPage all = rig.search_all({.limit = 200});
  REQUIRE(all.calls.size() == sessions);
  for (int i = sessions; const FoundCall& found : all.calls)
    CHECK(found.session.session_id == std::to_string(--i));
  CHECK(rig.loop.run(summarise_hooks(rig.journal, "a", {})).sessions == sessions);
}

TEST_CASE("all walks agree on a tenant's sessions, and go on past an unknown record", "[store]") {
  const Scratch folder;
  Searched rig{each_journal(folder, false)};
  std::vector<Record> records = plain_session(1, "acme");
  rig.store_all("own", records);
  std::get<record::Opened>(records[0].body).forked_from = "own";
  records.insert(records.begin() + 1, {record::Forked{"own", 1}});
  rig.store_all("fork", records);
  rig.store_all("newer", {{record::Opened{"/w", "acme"}}});
  const std::string body = R"({"type":"later","time":1})";
  const std::string digest =
      record_digest(rig.loop.run(rig.store->read("newer")).head, "newer", 2, body);
  rig.run_sql(
      fmt::format("INSERT INTO records SELECT key, 2, '{}', '{}' FROM sessions WHERE id = 'newer'",
                  body, digest));
  rig.run_sql(
      fmt::format("UPDATE sessions SET length = 2, head = '{}' WHERE id = 'newer'", digest));

  Strings walked;
  rig.loop.run(rig.journal.for_each_trail(
      {.tenant = "acme"}, {}, [&](const SessionSummary& session, AuditTrail trail) -> Task<> {
        walked.push_back(session.session_id + (trail.damage.empty() ? "" : " damaged"));
        co_return;
      }));
  CHECK(walked == Strings{"own", "newer damaged"});
  const HookSummary summary = rig.loop.run(summarise_hooks(rig.journal, "acme", {}));
  CHECK((summary.calls == 1 && summary.damaged == 1));
  CHECK(rig.search_all({.tenant = "acme"}).calls.size() == 1);
  CHECK_THAT(rig.loop.run(take_checkpoint(rig.journal, "acme")),
             has("\"own\"") && !has("\"fork\""));
}

TEST_CASE("imported sessions are searched, also by a role that cannot write", "[store]") {
  if (!test_cluster()) return skip_because("./dev interop and ./dev sanitize start PostgreSQL");
  const Scratch folder;
  Searched local{Journal::sqlite(folder / "journal.db")};
  local.store_all("a", plain_session(20, "a"));
  REQUIRE(local.search_all({}).calls.size() == 20);
  const std::string url = new_database();
  Searched shared{Journal::postgres(url)};
  REQUIRE(shared.loop.run(shared.journal.import_from(local.journal)).copied == 1);

  Searched reader{Journal::postgres(url + "?options=-cdefault_transaction_read_only%3Don",
                                    {.may_set_up = false})};
  CHECK(reader.search_all({}).calls.size() == 20);
  CHECK(shared.rows("SELECT session FROM index_chunks").empty());
  CHECK(shared.search_all({}).calls.size() == 20);
  CHECK(shared.rows("SELECT session FROM index_chunks").size() == 2);
}

TEST_CASE("nothing of a deleted session stays in the index", "[store]") {
  const Scratch folder;
  Searched rig{each_journal(folder, false)};
  rig.store_all("a", plain_session(20, "private"));
  REQUIRE(rig.search_all({}).calls.size() == 20);
  REQUIRE(rig.rows("SELECT body FROM index_chunks").size() == 2);
  rig.loop.run(rig.journal.remove("a"));
  CHECK(rig.rows("SELECT body FROM index_chunks UNION ALL SELECT body FROM index_states").empty());
  for (const char* file : {"journal.db", "journal.db-wal"})
    CHECK((!folder.contains(file) || folder.read(file).find("private") == std::string::npos));
  const AuditPage page = rig.search_all({});
  CHECK((page.calls.empty() && page.damaged.empty()));
  CHECK(rig.rows("SELECT session FROM index_backlog").empty());
}

TEST_CASE("the index keeps up unasked, and one page's work is bounded", "[store]") {
  const Scratch folder;
  Searched rig{each_journal(folder, false)};
  rig.store_all("old", plain_session(1, "old", start - 1h));
  rig.store_all("long", plain_session(4300, "long"));
  while (!rig.rows("SELECT session FROM index_backlog").empty()) std::this_thread::sleep_for(10ms);

  AuditQuery query{.filter = {.text = "<1>"}};
  const AuditPage first = rig.loop.run(rig.journal.search(query));
  CHECK(first.calls.empty());
  REQUIRE(!first.next.empty());
  query.after = first.next;
  const AuditPage second = rig.loop.run(rig.journal.search(query));
  CHECK(second.calls.size() == 2);
  CHECK(second.next.empty());
  // The index serves this one in one page.
  CHECK(rig.loop.run(rig.journal.search({.filter = {.path = "old"}})).calls.size() == 1);
}

TEST_CASE("two indexers at a time index each record once", "[store]") {
  const Scratch folder;
  Searched rig{each_journal(folder, false)};
  Searched::Script script{"s", plain_session(9, "s")};
  for (int round = 0; round < 4; ++round) {
    rig.store_some(script, 5);
    asio::co_spawn(rig.loop.io(), rig.journal.search(), asio::detached);
    CHECK(rig.search_all({}).damaged.empty());
  }
  const AuditPage page = rig.search_all({});
  CHECK((page.calls.size() == 9 && page.damaged.empty()));
  const auto chunk =
      IndexChunk::decode(rig.rows("SELECT body FROM index_chunks").at(0).text("body")).value();
  for (const auto& [number, step] : chunk.steps()) CHECK(step.open_calls == 0);
}

}  // namespace tenter::test
