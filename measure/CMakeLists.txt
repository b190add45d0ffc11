tenter_layer(measure USES runtime journal hooks tools llm io
  SOURCES
  report/formats.cpp
  report/html.cpp
  report/statistics.cpp
  report/tables.cpp
  run/bench_hooks.cpp
  run/chains.cpp
  run/meters.cpp
  run/samples.cpp)
