tenter_layer(hooks USES tools shell io
  PRECOMPILE core/calls.hpp core/registry.hpp tenter/hooks/external_hooks.hpp
  SOURCES
  chain/after_chain.cpp
  chain/apply_chain.cpp
  chain/before_chain.cpp
  chain/connect_chain.cpp
  chain/runner.cpp
  chain/session_chain.cpp
  core/context.cpp
  core/hook.cpp
  core/latency_histogram.cpp
  core/matcher.cpp
  core/running_hook.cpp
  external/command_transport.cpp
  external/default_name.cpp
  external/external_hooks.cpp
  external/handler.cpp
  external/hook_environment.cpp
  external/hook_program.cpp
  external/http_transport.cpp
  external/reply.cpp
  external/translation.cpp
  external/worker_process.cpp
  external/worker_transport.cpp
  manager/hook_manager.cpp
  shadow/launcher.cpp
  shadow/snapshot.cpp
  testing/test_session.cpp)

target_link_libraries(tenter_hooks PRIVATE PkgConfig::TenterRe2)

add_subdirectory(builtin)
target_sources(tenter_hooks PRIVATE $<TARGET_OBJECTS:tenter_builtin_hooks>)
