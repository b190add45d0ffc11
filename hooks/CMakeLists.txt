tenter_layer(hooks USES tools io SOURCES
  builtin/audit_log.cpp
  builtin/auto_format.cpp
  builtin/line_appender.cpp
  builtin/protect_paths.cpp
  chain/after_chain.cpp
  chain/before_chain.cpp
  chain/runner.cpp
  chain/session_chain.cpp
  core/context.cpp
  core/hook.cpp
  core/hook_manager.cpp
  core/latency_histogram.cpp
  core/matcher.cpp
  external/command_transport.cpp
  external/external_hooks.cpp
  external/handler.cpp
  external/hook_program.cpp
  external/hook_site.cpp
  external/http_transport.cpp
  external/reply.cpp
  external/translation.cpp
  external/worker_process.cpp
  external/worker_transport.cpp)

target_link_libraries(tenter_hooks PRIVATE PkgConfig::RE2)
