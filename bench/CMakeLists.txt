tenter_program(tenter-bench-driver driver.cpp)
tenter_program(tenter-bench-hooks hook_cost.cpp allocation_count.cpp)
target_link_libraries(tenter-bench-hooks PRIVATE fmt::fmt)
