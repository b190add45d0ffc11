# The built-in hooks see only what a user's hook sees, and end up in tenter_hooks.
add_library(tenter_builtin_hooks OBJECT
  audit_log.cpp
  auto_format.cpp
  changes/file_kinds.cpp
  changes/git_control.cpp
  changes/lost_files.cpp
  changes/lost_history.cpp
  changes/lost_stashes.cpp
  changes/planted_files.cpp
  changes/references.cpp
  changes/repository.cpp
  changes/secret_files.cpp
  changes/users_edits.cpp
  format/project_rules.cpp
  line_appender.cpp
  protect_paths.cpp
  protection/protected_changes.cpp
  protection/protection.cpp
  redact_secrets.cpp
  risk/call_facts.cpp
  risk/database_rules.cpp
  risk/discarded_work.cpp
  risk/download_rules.cpp
  risk/file_rules.cpp
  risk/git_rules.cpp
  risk/infrastructure_rules.cpp
  risk/nested_repositories.cpp
  risk/process_rules.cpp
  risk/publishing_rules.cpp
  risk/secret_rules.cpp
  risk/secret_urls.cpp
  risk/sql.cpp
  risk/test_databases.cpp
  risk_guard.cpp)
tenter_configure(tenter_builtin_hooks)
tenter_group_by_folder(tenter_builtin_hooks)
tenter_precompile(tenter_builtin_hooks USES tools HEADERS risk/risk_rule.hpp tenter/hooks/hook.hpp)
target_include_directories(tenter_builtin_hooks PRIVATE
  ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/hooks/include)
target_link_libraries(tenter_builtin_hooks PRIVATE tenter_tools fmt::fmt PkgConfig::TenterRe2)
