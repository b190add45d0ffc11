#pragma once

#include "postgres/connection.hpp"
#include "support/support.hpp"

namespace tenter::test {

/// The URL of a cluster that `tests/fleet/with_postgres.mjs` has started, with no database's name.
inline const char* test_cluster() {
  return std::getenv("TENTER_TEST_CLUSTER");
}

inline void run_sql(const std::string& url, const std::string& sql) {
  const postgres::Address address{url, "test"};
  postgres::Connection{address, postgres::Connection::Use::write}.run_script(sql);
}

/// Gives its URL.
inline std::string new_database(std::string_view options = "") {
  static int count = 0;
  const std::string name = fmt::format("test_{}_{}", ::getpid(), ++count);
  run_sql(test_cluster() + "postgres"s, fmt::format("CREATE DATABASE {} {}", name, options));
  return test_cluster() + name;
}

/// Has the test run once for each store in a database, and then for the one in memory if asked.
inline Journal each_journal(const Scratch& folder, bool in_memory_too) {
  Strings kinds{"sqlite"};
  if (test_cluster()) kinds.emplace_back("postgres");
  if (in_memory_too) kinds.emplace_back("memory");
  const std::string kind = GENERATE_COPY(from_range(kinds));
  UNSCOPED_INFO(kind);
  if (kind == "memory") return Journal::in_memory();
  return kind == "sqlite" ? Journal::sqlite(folder / "journal.db")
                          : Journal::postgres(new_database());
}

}  // namespace tenter::test
