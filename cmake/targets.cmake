# Settings for Tenter's own code. None of them reach a program that links the library.
function(tenter_configure target)
  set_target_properties(${target} PROPERTIES CXX_STANDARD 20 CXX_EXTENSIONS OFF)
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion
    -Wno-missing-field-initializers # option structs are filled by designated initialisers
    # GCC misreads coroutine frames, and temporaries in a conditional.
    $<$<CXX_COMPILER_ID:GNU>:-Wno-mismatched-new-delete -Wno-maybe-uninitialized -Wno-dangling-pointer>
    $<$<BOOL:${TENTER_WERROR}>:-Werror>)
endfunction()

# Compiles the sources of each folder as one file, which instantiates their common templates once.
# So a name that is local to a file must be unique in its folder.
function(tenter_group_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${TENTER_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
  # GCC takes an included source for a header.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(RELATIVE_PATH source OUTPUT_VARIABLE relative)
    cmake_path(GET relative PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER "in_${folder}" group)
    set_property(SOURCE ${source} PROPERTY UNITY_GROUP ${group})
  endforeach()
endfunction()

# tenter_precompile(TARGET [USES lower layers...] [HEADERS others...])
#
# Parsing headers is most of a file's compile time. This precompiles those of the libraries, the
# public ones of all layers below, and the HEADERS that many of the target's own files include.
function(tenter_precompile target)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "" "USES;HEADERS")
  set(headers)
  foreach(lower IN LISTS given_USES)
    get_target_property(more tenter_${lower} TENTER_HEADERS)
    list(PREPEND headers ${more})
  endforeach()
  list(REMOVE_DUPLICATES headers)
  set(lines ${headers} ${given_HEADERS})
  # In a file of its own, because CMake does not precompile again when only its list changes.
  list(TRANSFORM lines REPLACE "(.+)" "#include \"\\1\"\n")
  list(JOIN lines "" text)
  file(CONFIGURE OUTPUT common_headers.hpp CONTENT "@text@" @ONLY)
  target_precompile_headers(${target} PRIVATE
    ${PROJECT_SOURCE_DIR}/cmake/precompiled.hpp ${CMAKE_CURRENT_BINARY_DIR}/common_headers.hpp)
  file(GLOB_RECURSE own CONFIGURE_DEPENDS include/*.hpp)
  set_property(TARGET ${target} PROPERTY TENTER_HEADERS ${headers} ${own})
endfunction()

# tenter_layer(NAME [USES lower layers...] [PRECOMPILE headers...] SOURCES files...)
#
# A layer sees its own headers and those of the layers that it uses, so an upward include does
# not compile. Headers under src/ are shared between layers but never with users.
function(tenter_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "USES;PRECOMPILE;SOURCES")
  list(TRANSFORM layer_SOURCES PREPEND src/)
  add_library(tenter_${name} STATIC ${layer_SOURCES})
  tenter_configure(tenter_${name})
  tenter_group_by_folder(tenter_${name})
  target_precompile_headers(tenter_${name} PRIVATE ${PROJECT_SOURCE_DIR}/io/internal/async/frame_cache.hpp)
  tenter_precompile(tenter_${name} USES ${layer_USES} HEADERS ${layer_PRECOMPILE})
  target_compile_features(tenter_${name} PUBLIC cxx_std_20)
  target_include_directories(tenter_${name}
    PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
    PRIVATE src ${PROJECT_SOURCE_DIR}/io/internal)
  target_link_libraries(tenter_${name} PRIVATE fmt::fmt spdlog::spdlog)
  foreach(lower IN LISTS layer_USES)
    target_link_libraries(tenter_${name} PUBLIC tenter_${lower})
    target_include_directories(tenter_${name} PRIVATE ${PROJECT_SOURCE_DIR}/${lower}/src)
  endforeach()
endfunction()

# tenter_program(NAME files...): a program that sees the public API alone.
function(tenter_program name)
  add_executable(${name} ${ARGN})
  tenter_configure(${name})
  target_link_libraries(${name} PRIVATE tenter::tenter)
endfunction()
