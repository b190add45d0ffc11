target_sources(tenter-tests PRIVATE
  builtin_test.cpp
  chain_test.cpp
  context_test.cpp
  deadline_test.cpp
  hook_process_test.cpp
  lifecycle_test.cpp
  overload_test.cpp
  protection_test.cpp
  protocol_test.cpp
  redaction_test.cpp
  risk_changes_test.cpp
  risk_project_test.cpp
  risk_test.cpp)
