# For find_package(tenter), which gives the target tenter::tenter.
include(${CMAKE_CURRENT_LIST_DIR}/compiler.cmake)
tenter_require_working_compiler()
include(${CMAKE_CURRENT_LIST_DIR}/libraries.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/targets.cmake)

# And tenter::command, where the libraries that only it needs are installed.
pkg_check_modules(TenterLibEdit QUIET IMPORTED_TARGET libedit)
pkg_check_modules(TenterPrometheus QUIET IMPORTED_TARGET prometheus-cpp-core)
if(TenterLibEdit_FOUND AND TenterPrometheus_FOUND)
  include(${CMAKE_CURRENT_LIST_DIR}/command-targets.cmake OPTIONAL)
endif()
