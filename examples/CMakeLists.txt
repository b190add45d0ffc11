foreach(example agent audit_hook package_json_guard awaiting_hook thousand_sessions session_host
    policy_cache tenant_rate_limit batched_audit)
  tenter_program(example-${example} ${example}.cpp)
endforeach()

tenter_program(example-own_command own_command/main.cpp)
target_link_libraries(example-own_command PRIVATE tenter::command)

tenter_program(tenter-demo demo/main.cpp)
target_link_libraries(tenter-demo PRIVATE tenter::command)
