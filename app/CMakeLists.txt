find_package(CLI11 REQUIRED)
pkg_check_modules(TenterLibEdit REQUIRED IMPORTED_TARGET libedit)
pkg_check_modules(TenterPrometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)

tenter_layer(app USES host agent SOURCES
  acp/acp.cpp
  acp/editor_agent.cpp
  acp/editor_session.cpp
  acp/line_stream.cpp
  acp/parameters.cpp
  acp/project.cpp
  acp/updates.cpp
  command_line/command_line.cpp
  command_line/parser.cpp
  command_line/request_flags.cpp
  commands/audit.cpp
  commands/check.cpp
  commands/diff_and_undo.cpp
  commands/dry_run.cpp
  commands/hook.cpp
  commands/hooks_bench.cpp
  commands/hooks_list.cpp
  commands/import.cpp
  commands/keys.cpp
  commands/mcp_list.cpp
  commands/piped_input.cpp
  commands/run.cpp
  commands/serve.cpp
  commands/sessions.cpp
  commands/stored_sessions.cpp
  commands/time_flag.cpp
  commands/trust.cpp
  flags/agent_flags.cpp
  interactive/interactive.cpp
  interactive/interactive_session.cpp
  interactive/slash_commands.cpp
  program/command_loop.cpp
  program/secret_variables.cpp
  program/spawn.cpp
  server/api.cpp
  server/assets.cpp
  server/event_source.cpp
  server/http/channel.cpp
  server/http/connection.cpp
  server/http/listener.cpp
  server/http/message.cpp
  server/http/request_parser.cpp
  server/json_log.cpp
  server/keys.cpp
  server/metrics.cpp
  server/routes.cpp
  server/tenant_folders.cpp
  server/volume.cpp
  terminal/approval_prompt.cpp
  terminal/hook_table.cpp
  terminal/keyboard.cpp
  terminal/line_editor.cpp
  terminal/live_view.cpp
  terminal/patch_view.cpp
  terminal/plain_reader.cpp
  terminal/progress.cpp
  terminal/prompt_history.cpp
  terminal/screen.cpp
  terminal/spinner.cpp
  terminal/table.cpp
  terminal/timeline.cpp)
add_library(tenter::command ALIAS tenter_app)
set_source_files_properties(src/command_line/parser.cpp PROPERTIES
  COMPILE_DEFINITIONS TENTER_VERSION="${PROJECT_VERSION}")
target_link_libraries(tenter_app PRIVATE Boost::url $<BUILD_INTERFACE:CLI11::CLI11> OpenSSL::SSL
  PkgConfig::TenterLibEdit PkgConfig::TenterPrometheus PkgConfig::TenterRe2)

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
