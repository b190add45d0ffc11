target_sources(tenter-tests PRIVATE
  agent_test.cpp)
