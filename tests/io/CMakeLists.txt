target_sources(tenter-tests PRIVATE
  json_view_test.cpp
  process_test.cpp
  text_test.cpp)
