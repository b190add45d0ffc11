find_package(Catch2 REQUIRED)
include(Catch)

add_subdirectory(fuzz)

add_executable(tenter-tests
  fuzz/replay_test.cpp
  interop/real_hooks_test.cpp
  interop/real_programs_test.cpp
  interop/sdk_types_test.cpp
  real_model/real_model_test.cpp
  support/program.cpp
  support/scenario.cpp
  support/served.cpp
  support/support.cpp
  support/test_server.cpp)
foreach(layer IN ITEMS io llm shell tools hooks journal runtime measure agent host app)
  add_subdirectory(${layer})
endforeach()
tenter_configure(tenter-tests)
tenter_group_by_folder(tenter-tests)
# Optimising tests takes longer than it saves.
target_compile_options(tenter-tests PRIVATE -O0)
target_precompile_headers(tenter-tests PRIVATE ${PROJECT_SOURCE_DIR}/cmake/precompiled.hpp
  support/guard_rig.hpp support/program.hpp support/test_server.hpp)
target_include_directories(tenter-tests PRIVATE .
  ${PROJECT_SOURCE_DIR}/io/src ${PROJECT_SOURCE_DIR}/llm/src ${PROJECT_SOURCE_DIR}/tools/src
  ${PROJECT_SOURCE_DIR}/runtime/src)
foreach(folder io/internal hooks/src journal/src measure/src agent/src host/src app/src)
  target_include_directories(tenter-tests PRIVATE ${PROJECT_SOURCE_DIR}/${folder})
endforeach()
target_compile_definitions(tenter-tests PRIVATE
  TENTER_SOURCE_DIR="${PROJECT_SOURCE_DIR}" TENTER_PROGRAM="$<TARGET_FILE:tenter>"
  TENTER_CRASHING_RUN="$<TARGET_FILE:tenter-crashing-run>")
target_link_libraries(tenter-tests PRIVATE tenter_app tenter_fuzz_targets fmt::fmt spdlog::spdlog OpenSSL::SSL)
add_dependencies(tenter-tests tenter tenter-crashing-run tenter-hanging-command)

tenter_program(tenter-hanging-command support/hanging_command.cpp)
target_link_libraries(tenter-hanging-command PRIVATE tenter::command)

tenter_program(tenter-crashing-run support/crashing_run.cpp)
target_include_directories(tenter-crashing-run PRIVATE .
  ${PROJECT_SOURCE_DIR}/tools/src ${PROJECT_SOURCE_DIR}/journal/src)

if(Catch2_VERSION VERSION_LESS 3)
  target_sources(tenter-tests PRIVATE support/catch2_main.cpp)
  set_source_files_properties(support/catch2_main.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON
    SKIP_UNITY_BUILD_INCLUSION ON)
  target_link_libraries(tenter-tests PRIVATE Catch2::Catch2)
else()
  target_link_libraries(tenter-tests PRIVATE Catch2::Catch2WithMain)
endif()

catch_discover_tests(tenter-tests PROPERTIES TIMEOUT 180 SKIP_REGULAR_EXPRESSION "TENTER_SKIP")

# Runs app/FILE.test.mjs on the built command.
function(test_command name file seconds)
  add_test(NAME "${name}" COMMAND node --test ${CMAKE_CURRENT_SOURCE_DIR}/app/${file}.test.mjs)
  set_tests_properties("${name}" PROPERTIES
    ENVIRONMENT TENTER_PROGRAM=$<TARGET_FILE:tenter> TIMEOUT ${seconds})
endfunction()

test_command("an editor works with tenter acp" acp 180)
test_command("MCP servers' logins and resources" mcp_login 180)
test_command("the benchmark of hooks" hooks_bench 180)
test_command("policy tests and replays" check 180)

foreach(subject approvals client_tools event_details evidence file_tools files fork images listing losses product requests resume search session_agent shadow subagents)
  test_command("the hosting API: ${subject}" ${subject} 180)
endforeach()

test_command("TLS offers only the system's groups" tls_groups 60)
test_command("a server's commands" commands 180)

add_test(NAME "no two folders include each other"
  COMMAND node ${CMAKE_CURRENT_SOURCE_DIR}/layout/include_cycles.mjs ${PROJECT_SOURCE_DIR})
add_test(NAME "the built-in hooks see only public headers"
  COMMAND node ${CMAKE_CURRENT_SOURCE_DIR}/layout/public_only.mjs ${PROJECT_SOURCE_DIR} hooks/builtin
    "$<TARGET_PROPERTY:tenter_builtin_hooks,INCLUDE_DIRECTORIES>")
add_test(NAME "a hook with the wrong context gets a clear compile error"
  COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only -x c++ ${CMAKE_CURRENT_SOURCE_DIR}/hooks/wrong_context.txt
    "-I$<JOIN:$<TARGET_PROPERTY:tenter_builtin_hooks,INCLUDE_DIRECTORIES>,;-I>" COMMAND_EXPAND_LISTS)
set_tests_properties("a hook with the wrong context gets a clear compile error" PROPERTIES
  PASS_REGULAR_EXPRESSION "hook takes a const BeforeToolContext")

tenter_program(tenter-mcp-conformance interop/conformance_client.cpp)

if(TENTER_BUILD_EXAMPLES)
  function(test_example name expected)
    add_test(NAME "example ${name}" COMMAND example-${name})
    set_tests_properties("example ${name}" PROPERTIES
      PASS_REGULAR_EXPRESSION "${expected}" FAIL_REGULAR_EXPRESSION "Sanitizer|runtime error")
  endfunction()
  test_example(agent "schema.sql.*Add a migration.*answered; undo removed 002.sql")
  test_example(audit_hook "\"ok\",\"result\":\"你好.*no_such_tool\",\"outcome\":\"error")
  test_example(package_json_guard "index.js: runs.*package.json: Use npm")
  test_example(awaiting_hook "test: runs.*deploy: Policy.*docs: The call did not run")
  test_example(thousand_sessions "1000 sessions completed.* 1000 audit records")
  test_example(session_host "approval_requested.*on-call.*run_finished.*Written")
  test_example(policy_cache "102 sessions asked, and the service got 2 requests.*make deploy: Policy.*outage: asks a person")
  test_example(tenant_rate_limit "acme: 3 of 5 calls ran.*globex: 2 of 2 calls ran.*a minute later: 3 of 5")
  test_example(batched_audit "batch of 10.*batch of 10.*draining.*batch of 5.*25 records arrived")
  add_test(NAME "the demo fixes its project"
    COMMAND ${PROJECT_SOURCE_DIR}/examples/demo/run.sh $<TARGET_FILE_DIR:tenter>)
endif()
