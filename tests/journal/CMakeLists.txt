target_sources(tenter-tests PRIVATE
  evidence_test.cpp
  postgres_test.cpp
  search_test.cpp
  sqlite_test.cpp)
