tenter_layer(tools USES io SOURCES
  core/invocation.cpp
  core/schema.cpp
  core/standard_names.cpp
  core/tool.cpp
  external/call_form.cpp
  external/result_form.cpp
  files/file_access.cpp
  files/patch.cpp
  files/patch_file.cpp
  files/read_file.cpp
  files/write_file.cpp
  paths/glob.cpp
  paths/workspace.cpp
  search/ripgrep.cpp
  search/search_tools.cpp
  shell/run_command.cpp
  standard/standard_tools.cpp)

target_link_libraries(tenter_tools PRIVATE PkgConfig::RE2 valijson)
