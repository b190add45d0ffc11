tenter_layer(tools USES shell io
  PRECOMPILE core/calls.hpp core/change_stage.hpp core/command_context.hpp core/tool_definition.hpp
    async/background.hpp tenter/tools/sandbox.hpp re2/re2.h
  SOURCES
  changes/change.cpp
  command/background_commands.cpp
  command/command_result.cpp
  command/run_command.cpp
  command/use_process.cpp
  core/bounded_schema.cpp
  core/guard.cpp
  core/invocation.cpp
  core/key_formats.cpp
  core/mcp_names.cpp
  core/redacted_call.cpp
  core/redaction_marker.cpp
  core/schema.cpp
  core/schema_errors.cpp
  core/seen_files.cpp
  core/session_values.cpp
  core/standard_names.cpp
  core/tool.cpp
  core/tool_parts.cpp
  external/call_form.cpp
  external/result_form.cpp
  files/change_tracking.cpp
  files/file_access.cpp
  files/line_diff.cpp
  files/patch.cpp
  files/patch_file.cpp
  files/patch_hints.cpp
  files/proposed_diff.cpp
  files/read_file.cpp
  files/read_image.cpp
  files/replacement.cpp
  files/reply_patches.cpp
  files/text_file.cpp
  files/write_file.cpp
  git/checkouts.cpp
  git/git_use.cpp
  git/index.cpp
  git/repository.cpp
  git/stored_versions.cpp
  mcp/access.cpp
  mcp/catalogue.cpp
  mcp/client.cpp
  mcp/client_calls.cpp
  mcp/header_marks.cpp
  mcp/http_link.cpp
  mcp/input_schema.cpp
  mcp/link.cpp
  mcp/mcp.cpp
  mcp/negotiation.cpp
  mcp/oauth/authorization.cpp
  mcp/oauth/challenge.cpp
  mcp/oauth/discovery.cpp
  mcp/oauth/login_file.cpp
  mcp/oauth/registration.cpp
  mcp/oauth/requests.cpp
  mcp/oauth/token_endpoint.cpp
  mcp/oauth/token_source.cpp
  mcp/resource_tools.cpp
  mcp/resources.cpp
  mcp/result_text.cpp
  mcp/stdio_link.cpp
  network/command_network.cpp
  network/git_credentials.cpp
  network/host_router.cpp
  network/registries.cpp
  network/tenant_places.cpp
  paths/control_files.cpp
  paths/glob.cpp
  paths/user_config.cpp
  paths/workspace.cpp
  rules/host_pattern.cpp
  rules/path_pattern.cpp
  rules/permission_rule.cpp
  rules/surviving_commands.cpp
  sandbox/advice.cpp
  sandbox/cgroup.cpp
  sandbox/confined_run.cpp
  sandbox/environment.cpp
  sandbox/limit_watch.cpp
  sandbox/mount_plan.cpp
  sandbox/mounts.cpp
  sandbox/overlay.cpp
  sandbox/package_caches.cpp
  sandbox/sandbox.cpp
  sandbox/search_path.cpp
  sandbox/temp_folders.cpp
  sandbox/toolchains.cpp
  search/file_filters.cpp
  search/file_tree.cpp
  search/ripgrep.cpp
  search/ripgrep_output.cpp
  search/search_tools.cpp
  secrets/file_finder.cpp
  secrets/file_history.cpp
  secrets/file_redactor.cpp
  standard/argument_habits.cpp
  standard/standard_tools.cpp
  web/charset.cpp
  web/compression.cpp
  web/download.cpp
  web/html_parser.cpp
  web/line_writer.cpp
  web/markdown.cpp
  web/page_text.cpp
  web/page_tree.cpp
  web/web_fetch.cpp)

target_include_directories(tenter_tools SYSTEM PRIVATE ${valijson_include})
target_compile_definitions(tenter_tools PRIVATE VALIJSON_USE_EXCEPTIONS=1)
target_link_libraries(tenter_tools PRIVATE PkgConfig::TenterRe2)

find_path(LIBXML2_INCLUDE_DIR libxml/HTMLparser.h PATH_SUFFIXES libxml2 REQUIRED) # both are loaded at run time
find_path(ZLIB_INCLUDE_DIR zlib.h REQUIRED)
set_property(SOURCE src/web/html_parser.cpp PROPERTY COMPILE_OPTIONS -isystem${LIBXML2_INCLUDE_DIR})
set_property(SOURCE src/web/compression.cpp PROPERTY INCLUDE_DIRECTORIES ${ZLIB_INCLUDE_DIR})
