# For find_package(tenter), which gives the target tenter::tenter.
include(${CMAKE_CURRENT_LIST_DIR}/compiler.cmake)
tenter_require_working_compiler()
include(${CMAKE_CURRENT_LIST_DIR}/libraries.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/targets.cmake)
