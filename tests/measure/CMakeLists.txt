target_sources(tenter-tests PRIVATE bench_test.cpp)
set_property(SOURCE bench_test.cpp TARGET_DIRECTORY tenter-tests APPEND PROPERTY INCLUDE_DIRECTORIES
  ${PROJECT_SOURCE_DIR}/measure/src ${PROJECT_SOURCE_DIR}/measure/include)
