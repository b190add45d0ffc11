find_package(CLI11 REQUIRED)
pkg_check_modules(TenterLibEdit REQUIRED IMPORTED_TARGET libedit)
pkg_check_modules(TenterPrometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/src src/*.cpp)
list(FILTER sources EXCLUDE REGEX "^(main.cpp|manual/)")
tenter_layer(app USES host agent SOURCES ${sources})
add_library(tenter::command ALIAS tenter_app)
set_source_files_properties(src/command_line/parser.cpp PROPERTIES
  COMPILE_DEFINITIONS TENTER_VERSION="${PROJECT_VERSION}")
target_link_libraries(tenter_app PRIVATE Boost::url $<BUILD_INTERFACE:CLI11::CLI11> OpenSSL::SSL
  PkgConfig::TenterLibEdit PkgConfig::TenterPrometheus PkgConfig::TenterRe2)

# Uploads share the runtime's lock and transaction. No other front end sees those.
set(file_sources ${sources})
list(FILTER file_sources INCLUDE REGEX "^server/(anthropic|files)/")
list(TRANSFORM file_sources PREPEND src/)
foreach(layer runtime tools io)
  set_property(SOURCE ${file_sources} APPEND PROPERTY INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/${layer}/src)
endforeach()
find_path(LIBARCHIVE_INCLUDE_DIR archive_entry.h REQUIRED) # both are loaded at run time
find_path(ZLIB_INCLUDE_DIR zlib.h REQUIRED)
target_include_directories(tenter_app SYSTEM PRIVATE ${LIBARCHIVE_INCLUDE_DIR} ${ZLIB_INCLUDE_DIR})

set_property(SOURCE src/server/services/hook_times.cpp APPEND PROPERTY INCLUDE_DIRECTORIES
  ${PROJECT_SOURCE_DIR}/hooks/src)

file(GLOB_RECURSE assets CONFIGURE_DEPENDS assets/*)
add_custom_command(OUTPUT assets.inc DEPENDS ${assets} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/assets -DOUTPUT=assets.inc
    -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
target_sources(tenter_app PRIVATE assets.inc)
target_include_directories(tenter_app PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

tenter_program(tenter src/main.cpp)
target_link_libraries(tenter PRIVATE tenter::command)

# The man page and the completions are written from the flags themselves.
tenter_program(tenter-manual src/manual/completions.cpp src/manual/main.cpp src/manual/man_page.cpp)
target_link_libraries(tenter-manual PRIVATE tenter_app fmt::fmt)
target_include_directories(tenter-manual PRIVATE src)
add_custom_command(TARGET tenter-manual POST_BUILD
  COMMAND tenter-manual manual ${PROJECT_VERSION} COMMAND gzip -9nf manual/tenter.1)
