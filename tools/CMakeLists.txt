tenter_layer(tools USES shell io SOURCES
  command/run_command.cpp
  core/guard.cpp
  core/invocation.cpp
  core/key_formats.cpp
  core/redacted_call.cpp
  core/redaction_marker.cpp
  core/schema.cpp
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
  files/proposed_diff.cpp
  files/read_file.cpp
  files/replacement.cpp
  files/write_file.cpp
  mcp/catalogue.cpp
  mcp/client.cpp
  mcp/client_calls.cpp
  mcp/header_marks.cpp
  mcp/http_link.cpp
  mcp/input_schema.cpp
  mcp/link.cpp
  mcp/mcp.cpp
  mcp/names.cpp
  mcp/negotiation.cpp
  mcp/result_text.cpp
  mcp/stdio_link.cpp
  paths/control_files.cpp
  paths/glob.cpp
  paths/workspace.cpp
  rules/path_pattern.cpp
  rules/permission_rule.cpp
  rules/surviving_commands.cpp
  sandbox/advice.cpp
  sandbox/mounts.cpp
  sandbox/sandbox.cpp
  sandbox/search_path.cpp
  sandbox/temp_folders.cpp
  search/ripgrep.cpp
  search/search_tools.cpp
  standard/standard_tools.cpp)

target_include_directories(tenter_tools SYSTEM PRIVATE ${valijson_include})
target_compile_definitions(tenter_tools PRIVATE VALIJSON_USE_EXCEPTIONS=1)
target_link_libraries(tenter_tools PRIVATE PkgConfig::TenterRe2)
