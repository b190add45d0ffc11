tenter_layer(hooks USES tools io SOURCES
  builtin/audit_log.cpp
  builtin/auto_format.cpp
  builtin/line_appender.cpp
  builtin/protect_paths.cpp
  chain/after_chain.cpp
  chain/before_chain.cpp
  chain/runner.cpp
  core/context.cpp
  core/hook.cpp
  core/hook_manager.cpp
  core/latency_histogram.cpp
  core/matcher.cpp)

target_link_libraries(tenter_hooks PRIVATE PkgConfig::RE2)
