tenter_layer(agent USES runtime journal tools io
  PRECOMPILE input/field.hpp policy/policy.hpp re2/re2.h
  SOURCES
  agent.cpp
  assembly/assembly.cpp
  assembly/model_setup.cpp
  assembly/no_links.cpp
  assembly/session_choices.cpp
  assembly/small_pools.cpp
  assembly/tenant_servers.cpp
  assembly/workspace_setup.cpp
  input/json_file.cpp
  policy/live_policy.cpp
  policy/policy.cpp
  policy/server_setup.cpp
  prompts/command_expansion.cpp
  prompts/custom_commands.cpp
  settings/claude_entries.cpp
  settings/folders.cpp
  settings/guard_entries.cpp
  settings/hook_entries.cpp
  settings/loaded_scripts.cpp
  settings/model_entries.cpp
  settings/named_scripts.cpp
  settings/sandbox_entries.cpp
  settings/server_entries.cpp
  settings/settings.cpp
  settings/settings_file.cpp
  trust/fingerprint.cpp
  trust/script_watch.cpp
  trust/trust_record.cpp
  webhook.cpp)

target_link_libraries(tenter_agent PRIVATE Boost::url OpenSSL::SSL PkgConfig::TenterRe2)
