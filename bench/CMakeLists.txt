function(tenter_bench name)
  tenter_program(tenter-bench-${name} ${ARGN})
  target_link_libraries(tenter-bench-${name} PRIVATE fmt::fmt spdlog::spdlog)
  target_compile_definitions(tenter-bench-${name} PRIVATE
    TENTER_EXAMPLE_HOOKS="${PROJECT_SOURCE_DIR}/examples/hooks")
endfunction()

tenter_bench(driver driver.cpp)
tenter_bench(hooks hooks/allocation_count.cpp hooks/cases.cpp hooks/hook_cost.cpp)
tenter_bench(model model/other_apis.cpp model/responder.cpp model/script.cpp model/server.cpp)
target_link_libraries(tenter-bench-model PRIVATE OpenSSL::SSL)
tenter_bench(external parts/external_cost.cpp)
tenter_bench(guard parts/guard_cost.cpp)
tenter_bench(trail parts/trail_cost.cpp)
# It stores records itself, so that they can be of any age.
tenter_bench(search parts/search_cost.cpp)
target_include_directories(tenter-bench-search PRIVATE
  ${PROJECT_SOURCE_DIR}/journal/src ${PROJECT_SOURCE_DIR}/tools/src)
