target_sources(tenter-tests PRIVATE
  postgres_test.cpp
  search_test.cpp
  sqlite_test.cpp)
