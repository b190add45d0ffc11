target_sources(tenter-tests PRIVATE
  command_test.cpp
  file_test.cpp
  hook_event_test.cpp
  mcp_http_test.cpp
  mcp_stdio_test.cpp
  overwrite_test.cpp
  sandbox_test.cpp
  search_test.cpp
  tool_test.cpp)
