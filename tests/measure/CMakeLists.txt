target_sources(tenter-tests PRIVATE bench_test.cpp)
