target_sources(tenter-tests PRIVATE
  background_test.cpp
  command_test.cpp
  confinement_test.cpp
  everyday_test.cpp
  file_test.cpp
  hook_event_test.cpp
  mcp_http_test.cpp
  mcp_stdio_test.cpp
  network_test.cpp
  overwrite_test.cpp
  sandbox_test.cpp
  search_test.cpp
  tool_test.cpp
  web_fetch_test.cpp
  web_page_test.cpp)
