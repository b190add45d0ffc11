add_library(tenter_fuzz_targets STATIC targets.cpp)
tenter_configure(tenter_fuzz_targets)
target_include_directories(tenter_fuzz_targets PUBLIC ..)
foreach(folder io/internal io/src llm/src tools/src hooks/src journal/src runtime/src app/src)
  target_include_directories(tenter_fuzz_targets PRIVATE ${PROJECT_SOURCE_DIR}/${folder})
endforeach()
target_link_libraries(tenter_fuzz_targets PUBLIC tenter::command fmt::fmt spdlog::spdlog)

# It links only where TENTER_SANITIZE has fuzzer-no-link, as under ./dev fuzz.
add_executable(tenter-fuzz EXCLUDE_FROM_ALL fuzzer.cpp)
tenter_configure(tenter-fuzz)
target_link_libraries(tenter-fuzz PRIVATE tenter_fuzz_targets)
target_link_options(tenter-fuzz PRIVATE -fsanitize=fuzzer)
