target_sources(tenter-tests PRIVATE
  apply_test.cpp
  approval_test.cpp
  cancellation_test.cpp
  context_test.cpp
  facts_test.cpp
  fold_test.cpp
  fork_test.cpp
  images_test.cpp
  instructions_test.cpp
  journal_test.cpp
  loop_test.cpp
  overlay_test.cpp
  permission_test.cpp
  rules_test.cpp
  subagent_test.cpp
  tracing_test.cpp
  undo_test.cpp)
