target_sources(tenter-tests PRIVATE
  changes_test.cpp
  claude_settings_test.cpp
  crash_test.cpp
  guards_test.cpp
  history_test.cpp
  hook_tools_test.cpp
  interactive_test.cpp
  long_task_test.cpp
  mcp_test.cpp
  privacy_test.cpp
  run_test.cpp
  serve_access_test.cpp
  serve_limits_test.cpp
  serve_test.cpp
  settings_test.cpp
  subfolder_test.cpp
  terminal_test.cpp)
