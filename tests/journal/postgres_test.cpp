#include <future>

#include "postgres/format.hpp"
#include "support/stores.hpp"

namespace tenter::test {
namespace {

bool has_cluster() {
  if (!test_cluster()) skip_because("./dev interop and ./dev sanitize start PostgreSQL");
  return test_cluster() != nullptr;
}

/// A database with one session of eight records.
struct DatabaseRig : Rig {
  DatabaseRig() {
    state = AgentState{"Go.", {.journal = Journal::postgres(url)}};
    model.calls("list_files").says("Done.");
    run();
    id = std::exchange(state, AgentState{"Another."}).session_id();
  }

  AuditTrail audit() { return loop.run(Journal::postgres(url).audit(id)); }

  std::string url = new_database();
  std::string id;
};

}  // namespace

TEST_CASE("a database's URL is checked, and its password is in no message") {
  const std::string url =
      GENERATE("postgresql://me:hunter2@[::1", "mysql://me:hunter2@127.0.0.1/a",
               "postgresql://me:a@hunter2@127.0.0.1/a", "postgresql://me:hunter2/b@127.0.0.1/a",
               "postgresql://me@127.0.0.1/a&password=hunter2", "journal.db");
  CHECK_THROWS_WITH(Journal::postgres(url), has("postgresql://USER@HOST") && !has("hunter2"));
  const Scratch empty;
  CHECK_THROWS_WITH(Journal::postgres("postgresql://me:hunter2@/a?host=" + empty.root().string()),
                    has("that it is running") && !has("hunter2"));
}

TEST_CASE("nodes that start together make one schema", "[store]") {
  if (!has_cluster()) return;
  const postgres::Address address{new_database(), "test"};
  std::vector<std::future<std::string>> starts(8);
  for (auto& start : starts)
    start = std::async(std::launch::async, [&] { return set_up(address, postgres::migrations()); });
  std::set<std::string> channels;
  for (auto& start : starts) channels.insert(start.get());
  CHECK(channels.size() == 1);
}

TEST_CASE("a schema is migrated whole or not at all, and a newer one is refused", "[store]") {
  if (!has_cluster()) return;
  DatabaseRig rig;
  const postgres::Address address{rig.url, "test"};
  std::vector<std::string_view> steps{postgres::migrations().begin(), postgres::migrations().end()};
  steps.emplace_back("ALTER TABLE sessions ADD COLUMN extra bigint; SELECT nonsense");
  CHECK_THROWS_WITH(set_up(address, steps), has("nonsense"));
  CHECK(rig.audit().records == 8);

  steps.back() = "ALTER TABLE sessions ADD COLUMN extra bigint DEFAULT 5";
  set_up(address, steps);
  CHECK_NOTHROW(run_sql(rig.url, "SELECT insist(sum(extra + length) = 13) FROM sessions"));
  CHECK_THROWS_WITH(Journal::postgres(rig.url), has("upgrade Tenter"));
  CHECK_THROWS_WITH(Journal::postgres(new_database("ENCODING 'LATIN1' TEMPLATE template0")),
                    has("'UTF8'"));
}

TEST_CASE("the chain shows what was done to a database", "[store]") {
  if (!has_cluster()) return;
  const auto [tampering, damage] = GENERATE(table<const char*, const char*>({
      {"SELECT 1", ""},
      {"UPDATE records SET body = replace(body, 'Done', 'Gone')", "record 7 of 8 was changed"},
      {"DELETE FROM records WHERE sequence = 8", "record 8 of 8 was removed"},
      {"UPDATE sessions SET title = 'Stop.'", "its entry in the list of sessions was changed"},
  }));
  DatabaseRig rig;
  run_sql(rig.url, tampering);
  CHECK(rig.audit().damage == damage);
}

TEST_CASE("a claim lasts as long as its lease, and then its holder can commit nothing", "[store]") {
  if (!has_cluster()) return;
  DatabaseRig rig;
  const Journal other = Journal::postgres(rig.url);
  rig.state = rig.loop.run(AgentState::resume(Journal::postgres(rig.url), rig.id));
  CHECK_THROWS_WITH(rig.loop.run(AgentState::resume(other, rig.id)), has("in use"));

  run_sql(rig.url, "DELETE FROM nodes WHERE id = (SELECT holder FROM sessions)");
  rig.state.add_prompt("More.");
  CHECK_THAT(rig.run().error, has("could not be recorded"));
  CHECK(rig.loop.run(AgentState::resume(other, rig.id)).messages().size() == 4);
  CHECK(rig.audit().records == 8);
}

TEST_CASE("a session that starts under an ended lease holds up no other", "[store]") {
  if (!has_cluster()) return;
  const std::string url = new_database();
  Rig rig;
  const Journal journal = Journal::postgres(url);
  rig.model.says("Done.");
  const auto run_new = [&] {
    rig.state = AgentState{"Go.", {.journal = journal}};
    return rig.run().status;
  };
  REQUIRE(run_new() == RunStatus::completed);
  run_sql(url, "DELETE FROM nodes");
  run_new();  // It fails, unless the node has already taken a new lease.
  CHECK(run_new() == RunStatus::completed);
}

}  // namespace tenter::test
