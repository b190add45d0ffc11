target_sources(tenter-tests PRIVATE
  approval_test.cpp
  equivalence_test.cpp
  fairness_test.cpp
  hooks_test.cpp
  host_test.cpp
  limits_test.cpp
  message_test.cpp)
