find_package(CLI11 REQUIRED)
pkg_check_modules(LibEdit REQUIRED IMPORTED_TARGET libedit)
pkg_check_modules(Prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)

add_library(tenter_app STATIC
  src/acp/acp.cpp
  src/acp/editor_agent.cpp
  src/acp/editor_session.cpp
  src/acp/line_stream.cpp
  src/acp/parameters.cpp
  src/acp/project.cpp
  src/acp/updates.cpp
  src/command_line/command_line.cpp
  src/command_line/parser.cpp
  src/command_line/request_flags.cpp
  src/commands/audit.cpp
  src/commands/check.cpp
  src/commands/command_loop.cpp
  src/commands/diff_and_undo.cpp
  src/commands/hook.cpp
  src/commands/hooks_bench.cpp
  src/commands/hooks_list.cpp
  src/commands/import.cpp
  src/commands/keys.cpp
  src/commands/mcp_list.cpp
  src/commands/piped_input.cpp
  src/commands/rehearsal.cpp
  src/commands/run.cpp
  src/commands/serve.cpp
  src/commands/sessions.cpp
  src/commands/stored_sessions.cpp
  src/commands/time_flag.cpp
  src/commands/trust.cpp
  src/interactive/interactive.cpp
  src/interactive/sitting.cpp
  src/interactive/slash_commands.cpp
  src/server/api.cpp
  src/server/assets.cpp
  src/server/event_source.cpp
  src/server/hosted_agents.cpp
  src/server/http/channel.cpp
  src/server/http/connection.cpp
  src/server/http/listener.cpp
  src/server/http/message.cpp
  src/server/http/request_parser.cpp
  src/server/json_log.cpp
  src/server/keys.cpp
  src/server/metrics.cpp
  src/server/no_links.cpp
  src/server/routes.cpp
  src/server/spawn.cpp
  src/server/tenant_folders.cpp
  src/server/tenant_servers.cpp
  src/server/volume.cpp
  src/settings/claude_entries.cpp
  src/settings/folders.cpp
  src/settings/guard_entries.cpp
  src/settings/hook_entries.cpp
  src/settings/json_file.cpp
  src/settings/model_entries.cpp
  src/settings/server_entries.cpp
  src/settings/settings.cpp
  src/settings/settings_file.cpp
  src/setup/agent.cpp
  src/setup/live_policy.cpp
  src/setup/model_setup.cpp
  src/setup/policy.cpp
  src/setup/server_setup.cpp
  src/terminal/approval_prompt.cpp
  src/terminal/hook_table.cpp
  src/terminal/keyboard.cpp
  src/terminal/line_editor.cpp
  src/terminal/live_view.cpp
  src/terminal/patch_view.cpp
  src/terminal/plain_reader.cpp
  src/terminal/progress.cpp
  src/terminal/prompt_history.cpp
  src/terminal/screen.cpp
  src/terminal/spinner.cpp
  src/terminal/table.cpp
  src/terminal/timeline.cpp
  src/trust/fingerprint.cpp
  src/trust/named_scripts.cpp
  src/trust/script_watch.cpp
  src/trust/trust_record.cpp)
tenter_configure(tenter_app)
tenter_precompile(tenter_app)
target_include_directories(tenter_app PUBLIC src ${PROJECT_SOURCE_DIR}/io/internal)
set_source_files_properties(src/command_line/parser.cpp PROPERTIES
  COMPILE_DEFINITIONS TENTER_VERSION="${PROJECT_VERSION}")
target_link_libraries(tenter_app
  PUBLIC tenter::tenter
  PRIVATE Boost::url CLI11::CLI11 OpenSSL::SSL PkgConfig::LibEdit PkgConfig::Prometheus
    PkgConfig::TenterRe2 fmt::fmt spdlog::spdlog)

file(GLOB_RECURSE assets CONFIGURE_DEPENDS assets/*)
add_custom_command(OUTPUT assets.inc DEPENDS ${assets} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/assets -DOUTPUT=assets.inc
    -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
target_sources(tenter_app PRIVATE assets.inc)
target_include_directories(tenter_app PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

tenter_program(tenter src/main.cpp)
target_link_libraries(tenter PRIVATE tenter_app)

# The man page and the completions are written from the flags themselves.
tenter_program(tenter-manual src/manual/completions.cpp src/manual/main.cpp src/manual/man_page.cpp)
target_link_libraries(tenter-manual PRIVATE tenter_app fmt::fmt)
add_custom_command(TARGET tenter-manual POST_BUILD
  COMMAND tenter-manual manual ${PROJECT_VERSION} COMMAND gzip -9nf manual/tenter.1)
