target_sources(tenter-tests PRIVATE
  analysis_test.cpp)
