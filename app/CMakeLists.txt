find_package(CLI11 REQUIRED)
pkg_check_modules(TenterLibEdit REQUIRED IMPORTED_TARGET libedit)
pkg_check_modules(TenterPrometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)

set(sources
  acp/acp.cpp
  acp/editor_agent.cpp
  acp/editor_session.cpp
  acp/line_stream.cpp
  acp/parameters.cpp
  acp/project.cpp
  acp/questions.cpp
  acp/updates.cpp
  command_line/command_line.cpp
  command_line/parser.cpp
  command_line/request_flags.cpp
  commands/audit.cpp
  commands/audit_search.cpp
  commands/check.cpp
  commands/check_line.cpp
  commands/check_stored.cpp
  commands/diff_and_undo.cpp
  commands/dry_run.cpp
  commands/evidence.cpp
  commands/fork.cpp
  commands/hook.cpp
  commands/hooks_bench.cpp
  commands/hooks_list.cpp
  commands/hooks_report.cpp
  commands/import.cpp
  commands/keys.cpp
  commands/mcp_list.cpp
  commands/mcp_login.cpp
  commands/mcp_redirect.cpp
  commands/piped_input.cpp
  commands/run.cpp
  commands/serve.cpp
  commands/serve_loop.cpp
  commands/serve_setup.cpp
  commands/sessions.cpp
  commands/stored_sessions.cpp
  commands/trust.cpp
  commands/worker_advice.cpp
  flags/agent_flags.cpp
  flags/time_flag.cpp
  interactive/completion.cpp
  interactive/interactive.cpp
  interactive/interactive_session.cpp
  interactive/mentions.cpp
  interactive/permission_modes.cpp
  interactive/session_picker.cpp
  interactive/slash_commands.cpp
  program/command_loop.cpp
  program/hang_watch.cpp
  program/loop_threads.cpp
  program/secret_variables.cpp
  program/spawn.cpp
  server/anthropic/agent_definition.cpp
  server/anthropic/agent_routes.cpp
  server/anthropic/collection.cpp
  server/anthropic/environment.cpp
  server/anthropic/environment_routes.cpp
  server/anthropic/event_routes.cpp
  server/anthropic/event_shapes.cpp
  server/anthropic/event_stream.cpp
  server/anthropic/file_routes.cpp
  server/anthropic/history.cpp
  server/anthropic/inputs.cpp
  server/anthropic/mounts.cpp
  server/anthropic/multipart.cpp
  server/anthropic/outputs.cpp
  server/anthropic/protocol.cpp
  server/anthropic/read_mark.cpp
  server/anthropic/resource_routes.cpp
  server/anthropic/routes.cpp
  server/anthropic/session_creation.cpp
  server/anthropic/session_routes.cpp
  server/anthropic/translator.cpp
  server/api.cpp
  server/files/archive_libraries.cpp
  server/files/archives.cpp
  server/files/file_response.cpp
  server/files/paths.cpp
  server/files/removal.cpp
  server/files/routes.cpp
  server/files/staging.cpp
  server/files/stored_files.cpp
  server/files/tar_reader.cpp
  server/files/tar_writer.cpp
  server/files/tree_walk.cpp
  server/files/unpack.cpp
  server/files/workspace_changes.cpp
  server/files/workspace_files.cpp
  server/http/channel.cpp
  server/http/connection.cpp
  server/http/listener.cpp
  server/http/message.cpp
  server/http/request_parser.cpp
  server/json_log.cpp
  server/routes.cpp
  server/routes/approval_routes.cpp
  server/routes/assets.cpp
  server/routes/event_source.cpp
  server/routes/evidence_routes.cpp
  server/routes/history_routes.cpp
  server/routes/node_routes.cpp
  server/routes/run_routes.cpp
  server/routes/session_routes.cpp
  server/routes/tenant_routes.cpp
  server/services/hook_times.cpp
  server/services/keys.cpp
  server/services/metrics.cpp
  server/services/parameters.cpp
  server/services/request_body.cpp
  server/services/tenant_folders.cpp
  server/services/volume.cpp
  terminal/approval_prompt.cpp
  terminal/command_output.cpp
  terminal/hook_table.cpp
  terminal/key_watcher.cpp
  terminal/keyboard.cpp
  terminal/line_editor.cpp
  terminal/live_view.cpp
  terminal/patch_view.cpp
  terminal/plain_reader.cpp
  terminal/progress.cpp
  terminal/prompt_history.cpp
  terminal/replay_report.cpp
  terminal/screen.cpp
  terminal/spinner.cpp
  terminal/table.cpp
  terminal/timeline.cpp
  terminal/typed_text.cpp)
tenter_layer(app USES host agent
  PRECOMPILE policy/policy.hpp program/command_loop.hpp server/services/parameters.hpp
  SOURCES ${sources})
add_library(tenter::command ALIAS tenter_app)
set_source_files_properties(src/command_line/parser.cpp PROPERTIES
  COMPILE_DEFINITIONS TENTER_VERSION="${PROJECT_VERSION}")
target_link_libraries(tenter_app PRIVATE Boost::url $<BUILD_INTERFACE:CLI11::CLI11> OpenSSL::SSL
  PkgConfig::TenterLibEdit PkgConfig::TenterPrometheus PkgConfig::TenterRe2)

find_path(LIBARCHIVE_INCLUDE_DIR archive_entry.h REQUIRED) # both are loaded at run time
find_path(ZLIB_INCLUDE_DIR zlib.h REQUIRED)
target_include_directories(tenter_app SYSTEM PRIVATE ${LIBARCHIVE_INCLUDE_DIR} ${ZLIB_INCLUDE_DIR})

# Lets the sources that match PATTERN see the private headers of the layers that follow it. A unity
# build cannot tell files apart, so it is the linter's build that holds the others to the public API.
function(show_private_headers pattern)
  list(TRANSFORM ARGN REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/\\1/src" OUTPUT_VARIABLE folders)
  if(TENTER_UNITY_BUILD)
    target_include_directories(tenter_app PRIVATE ${folders})
  else()
    list(FILTER sources INCLUDE REGEX "^(${pattern})")
    list(TRANSFORM sources PREPEND src/)
    set_property(SOURCE ${sources} APPEND PROPERTY INCLUDE_DIRECTORIES ${folders})
  endif()
endfunction()

# Uploads share the runtime's lock and transaction.
show_private_headers("server/(anthropic|files)/" runtime tools io)
# Only the command judges stored calls, and a call's later stages, without running them.
show_private_headers("commands/(check|dry_run|hooks_bench)|terminal/replay_report" runtime journal tools io)
# The library uses logins, but only the command makes them.
show_private_headers("commands/mcp_(login|redirect)" tools io)
show_private_headers("commands/audit_search" journal hooks tools)
show_private_headers("commands/hooks_report|server/routes/node_routes|terminal/(screen|timeline)" journal hooks)
show_private_headers("server/services/hook_times" hooks)
show_private_headers("terminal/(key_watcher|line_editor|typed_text)" io)

file(GLOB_RECURSE assets CONFIGURE_DEPENDS assets/*)
add_custom_command(OUTPUT assets.inc DEPENDS ${assets} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/assets -DOUTPUT=assets.inc
    -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
target_sources(tenter_app PRIVATE assets.inc)
set_source_files_properties(src/server/routes/assets.cpp PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)
target_include_directories(tenter_app PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

tenter_program(tenter src/main.cpp)
target_link_libraries(tenter PRIVATE tenter::command)

# The man page and the completions are written from the flags themselves.
tenter_program(tenter-manual src/manual/completions.cpp src/manual/main.cpp src/manual/man_page.cpp)
target_link_libraries(tenter-manual PRIVATE tenter_app fmt::fmt)
target_include_directories(tenter-manual PRIVATE src ${PROJECT_SOURCE_DIR}/io/internal)
add_custom_command(TARGET tenter-manual POST_BUILD
  COMMAND tenter-manual manual ${PROJECT_VERSION} COMMAND gzip -9nf manual/tenter.1)
