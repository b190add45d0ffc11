target_sources(tenter-tests PRIVATE
  async_test.cpp
  http_client_test.cpp
  json_view_test.cpp
  process_test.cpp
  text_test.cpp)
