tenter_layer(journal USES hooks tools llm io
  PRECOMPILE store/sql_store.hpp
  SOURCES
  audit/call_filter.cpp
  audit/entry_json.cpp
  audit/hook_summary.cpp
  audit/session_pager.cpp
  audit/trail.cpp
  evidence/checkpoint.cpp
  evidence/evidence.cpp
  evidence/export.cpp
  evidence/verifier.cpp
  import.cpp
  journal.cpp
  postgres/commit_lane.cpp
  postgres/connection.cpp
  postgres/encoding.cpp
  postgres/format.cpp
  postgres/lane.cpp
  postgres/lease.cpp
  postgres/libpq.cpp
  postgres/notices.cpp
  postgres/postgres_store.cpp
  records/packed_hooks.cpp
  records/record_codec.cpp
  records/release_1.cpp
  records/run_result.cpp
  search/chunk.cpp
  search/chunk_builder.cpp
  search/found_calls.cpp
  search/index_check.cpp
  search/indexer.cpp
  search/search.cpp
  signing/keys.cpp
  signing/signature.cpp
  signing/signer.cpp
  sqlite/claims.cpp
  sqlite/database.cpp
  sqlite/format.cpp
  sqlite/sqlite_store.cpp
  sqlite/worker.cpp
  store/chain.cpp
  store/memory_store.cpp
  store/sql_store.cpp
  store/store.cpp)

target_link_libraries(tenter_journal PRIVATE OpenSSL::Crypto PkgConfig::TenterRe2 SQLite::SQLite3 ${CMAKE_DL_LIBS})
find_path(LIBPQ_INCLUDE_DIR libpq-fe.h PATH_SUFFIXES postgresql pgsql REQUIRED) # loaded at run time
target_include_directories(tenter_journal SYSTEM PRIVATE ${LIBPQ_INCLUDE_DIR})
