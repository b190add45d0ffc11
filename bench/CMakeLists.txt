tenter_program(tenter-bench-driver driver.cpp)
tenter_program(tenter-bench-hooks hook_cost.cpp allocation_count.cpp)
target_link_libraries(tenter-bench-hooks PRIVATE fmt::fmt)
tenter_program(tenter-bench-trail trail_cost.cpp)
target_link_libraries(tenter-bench-trail PRIVATE fmt::fmt)
tenter_program(tenter-bench-external external_cost.cpp)
target_link_libraries(tenter-bench-external PRIVATE fmt::fmt)
target_compile_definitions(tenter-bench-external PRIVATE
  TENTER_EXAMPLE_HOOKS="${PROJECT_SOURCE_DIR}/examples/hooks")
