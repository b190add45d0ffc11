# GCC 12 and older miscompile valid coroutines without a warning.

# Call before project(). Picks clang when the user named no compiler and the default is such a GCC.
function(tenter_prefer_working_compiler)
  if(DEFINED CMAKE_CXX_COMPILER OR DEFINED ENV{CXX} OR DEFINED CMAKE_TOOLCHAIN_FILE)
    return()
  endif()
  execute_process(COMMAND c++ -dM -E -x c++ /dev/null OUTPUT_VARIABLE macros ERROR_QUIET)
  if(macros MATCHES "__clang__")
    return()
  endif()
  if(macros MATCHES "__GNUC__ ([0-9]+)" AND CMAKE_MATCH_1 GREATER_EQUAL 13)
    return()
  endif()
  find_program(clang NAMES clang++-19 clang++-20 clang++-21 clang++-18 clang++ NO_CACHE)
  if(clang)
    set(CMAKE_CXX_COMPILER ${clang} CACHE FILEPATH "C++ compiler")
  endif()
endfunction()

function(tenter_require_working_compiler)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    message(FATAL_ERROR
      "GCC ${CMAKE_CXX_COMPILER_VERSION} miscompiles C++20 coroutines. Install clang-19 or GCC 13 "
      "or later, then configure an empty build folder with -DCMAKE_CXX_COMPILER=clang++-19. "
      "./dev build does all of this.")
  endif()
endfunction()
