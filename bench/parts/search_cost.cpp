// What a search across sessions takes, and what its index costs. Usage: [--calls N] [--steps N].
// It measures SQLite in a temporary folder, and PostgreSQL under tests/fleet/with_postgres.mjs.
#include <algorithm>
#include <random>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <fmt/format.h>

#include <tenter/tenter.hpp>

#include "../process.hpp"
#include "store/sql_store.hpp"

namespace {

using namespace tenter;
using namespace std::chrono_literals;
using bench::require;
using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::duration<double, std::milli>;
using Microseconds = std::chrono::duration<double, std::micro>;

constexpr int rounds = 11;
constexpr int writers = 32;
constexpr int tenants = 50;
constexpr std::chrono::days period{28};

struct Size {
  int calls = 1'000'000;
  /// Of each session, with one call each.
  int steps = 50;

  [[nodiscard]] int sessions() const { return calls / steps; }
};

template <class T>
T run(Task<T> task) {
  asio::io_context loop{1};
  std::optional<T> result;
  asio::co_spawn(loop, std::move(task), [&](const std::exception_ptr& failure, T value) {
    bench::rethrow(failure);
    result = std::move(value);
  });
  loop.run();
  return std::move(result).value();
}

/// Makes up one session's records, with the default guards' traces and results of 1 KiB.
class SessionMaker {
 public:
  SessionMaker(int number, WallTime start)
      : random_{static_cast<unsigned>(number) + 1}, time_{start} {
    add(record::Opened{fmt::format("/work/{}", number % 500),
                       fmt::format("t{}", number % tenants)});
    add(record::Prompt{message({.text = "A task."})});
    add(record::RunStarted{});
  }

  std::vector<Record> finish(int steps) && {
    for (int step = 1; step <= steps; ++step) add_step(step);
    add(record::RunFinished{});
    return std::move(records_);
  }

 private:
  static MessagePtr message(Message content) {
    return std::make_shared<const Message>(std::move(content));
  }

  static PackedHooks hooks(Timing timing, std::initializer_list<const char*> names) {
    PackedHooks packed;
    for (const char* name : names) packed.push_back({name, timing, "proceed", 12us});
    return packed;
  }

  bool one_in(unsigned odds) { return random_() % odds == 0; }
  void add(Record::Body body) { records_.push_back({std::move(body), time_ += 1s}); }

  void add_step(int step) {
    std::string tool = one_in(2) ? "read_file" : "run_command";
    if (one_in(4)) tool = "apply_patch";
    if (one_in(5000)) tool = "web_fetch";
    const bool writes = tool == "apply_patch";
    std::string path = fmt::format("src/part{}/file{}.ts", random_() % 30, random_() % 20'000);
    if (writes && one_in(250)) path = "package.json";
    const std::string args = json::serialize(json::object{{"path", path}});
    add(record::Replied{
        message({.role = Role::assistant, .text = "Next step.", .calls = {{"c", tool, args}}})});

    CallTrace trace{.decided_by = "mode:default",
                    .hooks = hooks(Timing::before_tool, {"risk_guard", "protect_paths"}),
                    .decider = Decider::mode};
    if (tool != "run_command") trace.paths = {path};
    if (one_in(5000)) {
      trace.decided_by = "ann";
      trace.decider = Decider::approver;
    }
    if (one_in(5000)) trace.hooks.push_back({"licence_check", Timing::before_tool, "proceed"});
    add(record::Intent{.may_write = writes, .trace = std::move(trace)});
    if (tool == "run_command" && one_in(20))
      add(record::Connected{
          step, "c", {one_in(100) ? "api.example.com" : "example.org", 443, true}});
    if (writes) add(record::Changed{.paths = {path}});
    Outcome outcome = one_in(20) ? Outcome::error : Outcome::ok;
    if (one_in(5000)) outcome = Outcome::denied;
    add(record::Result{
        .message = message({.role = Role::tool, .text = std::string(1024, 'x'), .call_id = "c"}),
        .outcome = outcome,
        .trace = {.hooks = hooks(Timing::after_tool, {"redact_secrets", "auto_format"})}});
  }

  std::mt19937 random_;
  WallTime time_;
  std::vector<Record> records_;
};

Task<> write_sessions(JournalStore& store, Size size, int& next, WallTime now) {
  for (int number = next++; number < size.sessions(); number = next++) {
    const auto age = std::chrono::seconds{period} * (size.sessions() - number) / size.sessions();
    const std::string id = fmt::format("{:032x}", number);
    std::vector<Record> records = SessionMaker{number, now - age}.finish(size.steps);
    co_await store.append(id, 0, std::move(records));
    store.release(id);
  }
}

void fill(JournalStore& store, Size size, WallTime now) {
  asio::io_context loop{1};
  int next = 0;
  for (int i = 0; i < writers; ++i)
    asio::co_spawn(loop, write_sessions(store, size, next, now), bench::rethrow);
  loop.run();
}

/// Follows `next` until it has a page's worth, as the command does.
Task<std::size_t> count_found(Journal journal, AuditQuery query) {
  std::size_t count = 0;
  do {
    AuditPage page = co_await journal.search(query);
    require(page.damaged.empty(), "a session is damaged");
    count += page.calls.size();
    query.after = std::move(page.next);
  } while (!query.after.empty() && count < query.limit);
  co_return count;
}

void time_search(const Journal& journal, std::string_view name, const AuditQuery& query,
                 int times = rounds) {
  std::vector<double> taken;
  std::size_t count = 0;
  for (int i = 0; i < times; ++i) {
    const auto start = Clock::now();
    count = run(count_found(journal, query));
    taken.push_back(Milliseconds{Clock::now() - start}.count());
  }
  std::ranges::sort(taken);
  fmt::print("  {:<46}{:>4} calls {:>9.1f} ms, at most {:.1f}\n", name, count,
             taken[taken.size() / 2], taken.back());
}

void time_searches(const Journal& journal, WallTime now) {
  const WallTime last_week = now - std::chrono::days{7};
  const std::vector<std::pair<const char*, AuditQuery>> searches{
      {"--path package.json --since 7d", {{.path = "package.json", .since = last_week}}},
      {"the same, for one tenant", {{.path = "package.json", .since = last_week}, "t7"}},
      {"--path package.json", {{.path = "package.json"}}},
      {"--path absent.json", {{.path = "absent.json"}}},
      {"--path '*.sql'", {{.path = "*.sql"}}},
      {"--tool web_fetch", {{.tool = "web_fetch"}}},
      {"--tool absent", {{.tool = "absent"}}},
      {"--outcome denied", {{.outcome = Outcome::denied}}},
      {"--outcome unknown", {{.outcome = Outcome::unknown}}},
      {"--host '*.example.com'", {{.host = "*.example.com"}}},
      {"--host absent.example", {{.host = "absent.example"}}},
      {"--decided-by ann", {{.decided_by = "ann"}}},
      {"--decided-by absent", {{.decided_by = "absent"}}},
      {"--hook licence_check", {{.hook = "licence_check"}}},
      {"--hook absent", {{.hook = "absent"}}},
      {"--until 27d", {{.until = now - period + 24h}}},
      {"no filter", {}}};
  for (const auto& [name, query] : searches) time_search(journal, name, query);
  time_search(journal, "--tool 'absent.*' (scans the index)", {{.tool = "absent.*"}}, 1);
  time_search(journal, "--text absent --since 7d (scans the records)",
              {{.since = last_week, .text = "absent"}}, 1);
}

std::int64_t number_from(SqlStore& store, std::string_view sql) {
  return Row::integer_of(run(store.query({Statement{sql}})).at(0).at(0).texts().at(0));
}

/// As after an upgrade from a release that had none.
void time_indexing(const Journal& journal, SqlStore& store, Size size) {
  run(store.execute({},
                    {Statement{"DELETE FROM index_chunks"}, Statement{"DELETE FROM index_states"},
                     Statement{"UPDATE sessions SET indexed = 0"},
                     Statement{"INSERT INTO index_backlog SELECT key, 0 FROM sessions"}}));
  const auto start = Clock::now();
  const auto cpu = bench::cpu_time();
  run(count_found(journal, {.limit = 1}));
  fmt::print("  Indexed again in {:.1f} s, with {:.1f} µs of this process's CPU a call\n",
             Milliseconds{Clock::now() - start}.count() / 1000,
             Microseconds{bench::cpu_time() - cpu}.count() / size.calls);
}

void print_space(SqlStore& store, Size size) {
  const auto bytes = [&](std::string_view tables) {
    const std::string sql = fmt::format(
        fmt::runtime(store.is_shared()
                         ? "SELECT sum(pg_total_relation_size(schemaname || '.' || tablename)) "
                           "FROM pg_tables WHERE schemaname = 'tenter' AND tablename LIKE '{}%'"
                         : "SELECT sum(pgsize) FROM dbstat JOIN sqlite_master USING (name) "
                           "WHERE tbl_name LIKE '{}%'"),
        tables);
    return number_from(store, sql) / size.calls;
  };
  fmt::print("  A call takes {} bytes in the records, and {} in the index\n", bytes("records"),
             bytes("index"));
}

void measure(std::string_view name, const Journal& journal, Size size) {
  auto& store = dynamic_cast<SqlStore&>(*JournalStore::of(journal));
  const WallTime now = std::chrono::system_clock::now();
  const auto start = Clock::now();
  fill(store, size, now);
  require(run(count_found(journal, {.limit = 1})) == 1, "no call was stored");
  fmt::print("{}: {} calls in {} sessions, stored and indexed in {:.1f} s\n", name, size.calls,
             size.sessions(), Milliseconds{Clock::now() - start}.count() / 1000);
  print_space(store, size);
  time_searches(journal, now);
  time_indexing(journal, store, size);
}

Size size_in(std::span<char*> args) {
  Size size;
  for (; !args.empty(); args = args.subspan(2)) {
    const std::string_view flag = args[0];
    require(args.size() > 1 && (flag == "--calls" || flag == "--steps"),
            "the flags are --calls N and --steps N");
    (flag == "--calls" ? size.calls : size.steps) = std::stoi(args[1]);
  }
  require(size.steps > 0 && size.calls >= size.steps, "--calls must be at least --steps");
  return size;
}

}  // namespace

int main(int argc, char** argv) {
  return bench::run_main([&] {
    const Size size = size_in({argv + 1, argv + argc});
    {
      const bench::Scratch scratch;
      measure("SQLite", Journal::sqlite(scratch.path() / "journal.db"), size);
    }
    if (const char* cluster = std::getenv("TENTER_TEST_CLUSTER"))
      measure("PostgreSQL", Journal::postgres(std::string{cluster} + "postgres"), size);
  });
}
