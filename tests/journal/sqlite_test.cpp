#include <latch>

#include "async/task_group.hpp"
#include "records/record_codec.hpp"
#include "sqlite/format.hpp"
#include "sqlite/worker.hpp"
#include "store/chain.hpp"
#include "support/support.hpp"

namespace tenter::test {
namespace {

/// A closed journal with one session of eight records.
struct StoredRig : Rig {
  StoredRig() {
    state = AgentState{"Go.", {.journal = Journal::sqlite(file)}};
    model.calls("list_files").says("Done.");
    run();
    id = std::exchange(state, AgentState{"Another."}).session_id();
  }

  AuditTrail audit() { return loop.run(Journal::sqlite(file).audit(id)); }

  Scratch folder;
  fs::path file = folder / "journal.db";
  std::string id;
};

/// Queues a write that fails, and `posted` behind it, while the worker is held up.
Task<> post_behind_failure(DatabaseWorker& worker, DatabaseWorker::Work posted) {
  std::latch held{1};
  std::latch queued{1};
  worker.post([&] {
    held.count_down();
    queued.wait();
  });
  held.wait();
  TaskGroup group{co_await asio::this_coro::executor};
  group.spawn(worker.write([] { throw std::runtime_error{"disk full"}; }));
  worker.post(std::move(posted));
  queued.count_down();
  co_await group.join();
}

/// Queues each job while the worker is held up, so that they share a batch. Gives their failures.
Task<Strings> run_as_one_batch(DatabaseWorker& worker, std::vector<Task<>> jobs) {
  const auto queued = std::make_shared<std::latch>(1);
  worker.post([queued] { queued->wait(); });
  Strings failures(jobs.size());
  const auto attempt = [](Task<> job, std::string& failure) -> Task<> {
    try {
      co_await std::move(job);
    } catch (const std::exception& error) {
      failure = error.what();
    }
  };
  TaskGroup group{co_await asio::this_coro::executor};
  for (std::size_t i = 0; i < jobs.size(); ++i)
    group.spawn(attempt(std::move(jobs[i]), failures[i]));
  queued->count_down();
  co_await group.join();
  co_return failures;
}

/// Gives how many small commits were made while a session was being read.
Task<int> commits_during_read(JournalStore& store, std::string session, std::size_t records) {
  bool is_read = false;
  const auto read = [&]() -> Task<> {
    const StoredSession stored = co_await store.read(session);
    is_read = true;
    CHECK(stored.damage.empty());
    CHECK(stored.records.size() == records);
  };
  TaskGroup group{co_await asio::this_coro::executor};
  group.spawn(read());
  int commits = 0;
  while (!is_read) co_await store.append("small", commits++, {Record{record::Undone{"x"}}});
  co_await group.join();
  co_return commits;
}

}  // namespace

TEST_CASE("the chain names the first record that was changed or removed") {
  const auto [tampering, damage] = GENERATE(table<const char*, const char*>({
      {"SELECT 1", ""},
      {"UPDATE records SET body = replace(body, 'Done', 'Gone')", "record 7 of 8 was changed"},
      {"UPDATE records SET body = replace(body, 'prompt', 'novel')", "record 3 of 8 was changed"},
      {"UPDATE records SET body = 'junk' WHERE sequence = 2", "record 2 of 8 was changed"},
      {"UPDATE records SET digest = '' WHERE sequence > 4", "record 5 of 8 was changed"},
      {"DELETE FROM records WHERE sequence = 1", "record 1 of 8 was removed"},
      {"DELETE FROM records WHERE sequence = 5", "record 5 of 8 was removed"},
      {"DELETE FROM records WHERE sequence = 8", "record 8 of 8 was removed"},
      {"DELETE FROM records", "record 1 of 8 was removed"},
      {"DELETE FROM records WHERE sequence = 5; UPDATE records SET sequence = sequence - 1 WHERE "
       "sequence > 5",
       "record 5 of 8 was changed"},
      {"DELETE FROM records WHERE sequence = 8; UPDATE sessions SET length = 7",
       "record 7 is not the session's last as it was stored"},
  }));
  StoredRig rig;
  Database{rig.file}.run_script(tampering);
  CHECK(rig.audit().damage == damage);
}

TEST_CASE("a newer or foreign or damaged file is refused and left untouched") {
  const StoredRig rig;
  const std::string whole = read_bytes(rig.file);
  const int kind = GENERATE(range(0, 6));
  if (kind == 0) Database{rig.file}.run_script("PRAGMA user_version = 99");
  if (kind == 1)
    Database{rig.file}.run_script("PRAGMA application_id = 0; PRAGMA user_version = 0");
  if (kind == 2) rig.folder.write("journal.db", repeat("not a database ", 100));
  if (kind == 3) rig.folder.write("journal.db", whole.substr(0, whole.size() / 2));
  if (kind == 4)
    rig.folder.write("journal.db", whole.substr(0, 8192) + std::string(whole.size() - 8192, 'x'));
  if (kind == 5) rig.folder.write("journal.db", "x");
  CAPTURE(kind);

  const std::string before = read_bytes(rig.file);
  CHECK_THROWS_WITH(Journal::sqlite(rig.file),
                    has(kind == 0 ? "upgrade Tenter" : "is damaged") && has(rig.file));
  CHECK(read_bytes(rig.file) == before);
  CHECK_FALSE(rig.folder.contains("journal.db-wal"));
}

TEST_CASE("a migration keeps the sessions and a failed one changes nothing") {
  StoredRig rig;
  std::vector<std::string_view> steps{journal_migrations().begin(), journal_migrations().end()};
  steps.emplace_back("ALTER TABLE sessions ADD COLUMN extra; SELECT nonsense");
  CHECK_THROWS_AS(open_journal(rig.file, steps), JournalError);
  CHECK(rig.audit().records == 8);

  steps.back() = "ALTER TABLE sessions ADD COLUMN extra DEFAULT 5";
  Database migrated = open_journal(rig.file, steps);
  CHECK(migrated.integer("PRAGMA user_version") == std::ssize(steps));
  CHECK(migrated.integer("SELECT extra + length FROM sessions") == 13);
}

TEST_CASE("two journals on one file respect each other's claims") {
  StoredRig rig;
  const AgentState holder = rig.loop.run(AgentState::resume(Journal::sqlite(rig.file), rig.id));
  CHECK_THROWS_WITH(rig.loop.run(AgentState::resume(Journal::sqlite(rig.file), rig.id)),
                    has("in use"));
}

TEST_CASE("posted work such as a claim's release outlasts a batch that fails") {
  StoredRig rig;
  Database database{rig.file};
  int runs = 0;
  {
    DatabaseWorker worker{database};
    CHECK_THROWS_WITH(rig.loop.run(post_behind_failure(worker, [&] { ++runs; })), "disk full");
  }
  CHECK(runs == 1);
}

TEST_CASE("records keep their stored form") {
  const std::string stored = GENERATE(
      R"({"type":"opened","time":1,"workspace":"/caf)"
      "\xE9\"}",
      R"({"type":"prompt","time":1,"message":{"role":"user","text":"a"}})",
      R"({"type":"run_started","time":1})",
      R"({"type":"replied","time":1,"message":{"role":"assistant","calls":[{"id":"i","name":"n","arguments":"{}","provider_data":{"a":1}}]},"stop":"length","usage":{"input_tokens":2,"output_tokens":3,"cached_tokens":1,"cache_write_tokens":1},"call_cut_off":true})",
      R"({"type":"asked","time":1,"index":0,"args":"{}","reason":"r"})",
      R"({"type":"answered","time":1,"index":1,"allowed":true,"by":"b"})",
      R"({"type":"intent","time":1,"index":0,"may_write":true,"trace":{"args":"{}","decided_by":"d","paths":["p"],"hooks":[{"name":"h","timing":"before_tool","verdict":"failed","us":4,"error":"e"}],"decider":"approver","needed_approval":true},"places":["a/b"]})",
      R"({"type":"result","time":1,"index":0,"message":{"role":"tool","text":"t","call_id":"i","is_error":true},"outcome":"unknown","us":5,"trace":{}})",
      R"({"type":"changed","time":1,"index":0,"paths":["p"],"error":"e"})",
      R"({"type":"prompt","time":1,"message":{"role":"user","text":"ab"},"parts":[{"source":"user","start":1,"size":1}]})",
      R"({"type":"compacted","time":1,"trigger":"auto","tokens_before":9,"tokens_after":4,"summary":"s","cuts":[{"position":5,"bytes":300}],"recap":"r","kept_from":3})",
      R"({"type":"run_finished","time":1,"status":"limit","steps":2,"usage":{"input_tokens":0,"output_tokens":0,"cached_tokens":0,"cache_write_tokens":0},"error":"e","reason":"max_steps"})",
      R"({"type":"opened","time":1,"tenant":"t","metadata":{"a":"b"}})",
      R"({"type":"granted","time":1,"rules":["Edit"]})",
      R"({"type":"spent","time":1,"usage":{"input_tokens":2,"output_tokens":0,"cached_tokens":0,"cache_write_tokens":0},"estimated_tokens":3})",
      R"({"type":"noted","time":1,"text":"t"})", R"({"type":"continued","time":1,"reason":"r"})",
      R"({"type":"halted","time":1,"hook":"h","reason":"r"})",
      R"({"type":"stored","time":1,"key":"k","json":[null,{}]})",
      R"({"type":"took","time":1,"message":2,"discarded_by":"h","reason":"r"})",
      R"({"type":"undone","time":1,"summary":"s"})", R"({"type":"deleted","time":1,"head":"h"})");
  CHECK(encode(decode(stored)) == stored);
}

TEST_CASE("a job that fails takes no other job of its batch along") {
  StoredRig rig;
  Database database{rig.file};
  database.run_script("CREATE TABLE t (n)");
  DatabaseWorker worker{database};
  const auto insert = [&](int n) {
    return [&, n] { database.run("INSERT INTO t VALUES (?)", n); };
  };
  std::vector<Task<>> jobs;
  jobs.push_back(worker.write(insert(1)));
  jobs.push_back(worker.read([&] { database.run("SELECT * FROM absent"); }));
  jobs.push_back(worker.write(insert(10)));
  jobs.push_back(worker.write([&] {
    insert(100)();
    throw std::runtime_error{"halfway"};
  }));
  jobs.push_back(worker.write(insert(1000)));
  const Strings failures = rig.loop.run(run_as_one_batch(worker, std::move(jobs)));
  CHECK_THAT(failures.at(1), has("absent"));
  CHECK(failures == Strings{"", failures[1], "", "halfway", ""});
  CHECK(Database{rig.file}.integer("SELECT sum(n) FROM t") == 1011);
}

TEST_CASE("other sessions commit while a long one is read") {
  StoredRig rig;
  const Journal journal = Journal::sqlite(rig.file);
  JournalStore& store = *JournalStore::of(journal);
  const std::vector<Record> records(48, Record{record::Undone{repeat("x", 500'000)}});
  rig.loop.run(store.append("long", 0, records));
  // In one piece, the read would let only the commit behind it through.
  CHECK(rig.loop.run(commits_during_read(store, "long", records.size())) > 4);
}

TEST_CASE("a record from a newer release is reported as that and not as tampering") {
  StoredRig rig;
  const std::string body = GENERATE(R"({"type":"not_yet_invented","time":1})",
                                    R"({"type":"run_finished","time":1,"status":"paused"})");
  {
    Database database{rig.file};
    const std::string select = fmt::format("SELECT {} FROM sessions", SessionRow::columns);
    SessionRow row = [&] {
      Query query = database.query(select);
      query.next();
      return SessionRow::of(query);
    }();
    row.extend({record::Noted{}}, body);
    database.run("INSERT INTO records VALUES (?, ?, ?, ?)", row.key, row.length, body, row.head);
    database.run("UPDATE sessions SET length = ?, head = ?", row.length, row.head);
  }
  CHECK_THROWS_WITH(rig.audit(), has("newer release") && has("upgrade Tenter") && !has("damaged"));
  CHECK_THROWS_WITH(rig.loop.run(AgentState::resume(Journal::sqlite(rig.file), rig.id)),
                    has("newer release") && !has("damaged"));
}

TEST_CASE("what 1.0.0 stored gets its deciders and reasons as it is read") {
  const auto [name, text, decider, needed_approval] =
      GENERATE(table<std::string, std::string, Decider, bool>({
          {"guard", "No.", Decider::hook, false},
          {"ann", "Permission denied. No.", Decider::approver, true},
          {"rule:Edit", "Permission denied. The rule", Decider::rule, false},
          {"mode:default", "Permission denied. The call needs approval (", Decider::mode, true},
          {"workspace", "Outside.", Decider::workspace, false},
      }));
  const Record result = decode(
      fmt::format(R"({{"type":"result","time":1,"message":{{"text":"{}"}},"outcome":"denied",)"
                  R"("trace":{{"decided_by":"{}","hooks":[{{"name":"guard"}}]}}}})",
                  text, name));
  CHECK(result.as<record::Result>()->trace.decider == decider);
  CHECK(result.as<record::Result>()->trace.needed_approval == needed_approval);

  const Record finished = decode(R"({"type":"run_finished","time":1,"status":"waiting"})");
  CHECK(finished.as<record::RunFinished>()->reason == EndReason::approval);
}

}  // namespace tenter::test
