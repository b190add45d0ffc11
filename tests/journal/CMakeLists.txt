target_sources(tenter-tests PRIVATE
  postgres_test.cpp
  sqlite_test.cpp)
