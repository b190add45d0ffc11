target_sources(tenter-tests PRIVATE
  agent_test.cpp
  approval_test.cpp
  cancellation_test.cpp
  context_test.cpp
  fairness_test.cpp
  host_approval_test.cpp
  host_limits_test.cpp
  host_message_test.cpp
  host_test.cpp
  instructions_test.cpp
  journal_test.cpp
  permission_test.cpp
  postgres_test.cpp
  rules_test.cpp
  sqlite_test.cpp
  undo_test.cpp)
