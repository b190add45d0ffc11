tenter_layer(host USES agent runtime journal tools io SOURCES
  fleet/fleet.cpp
  runs/dispatcher.cpp
  runs/host_loop.cpp
  runs/hosted_run.cpp
  runs/process_gate.cpp
  session_host.cpp
  streams/event_fold.cpp
  streams/feeds.cpp
  tables/leases.cpp
  tables/run_changes.cpp
  tables/shares.cpp
  tables/tenant_requests.cpp)
