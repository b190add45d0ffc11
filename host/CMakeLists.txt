tenter_layer(host USES agent runtime journal tools io
  PRECOMPILE runs/host_context.hpp session/session.hpp
  SOURCES
  agents/session_agent.cpp
  agents/session_equipment.cpp
  fleet/fleet.cpp
  host_group.cpp
  hosted_fork.cpp
  hosted_json.cpp
  runs/dispatcher.cpp
  runs/expiry.cpp
  runs/host_loop.cpp
  runs/hosted_run.cpp
  runs/node.cpp
  runs/process_gate.cpp
  session_host.cpp
  streams/event_fold.cpp
  streams/feeds.cpp
  tables/answer_requests.cpp
  tables/documents.cpp
  tables/leases.cpp
  tables/message_requests.cpp
  tables/rows.cpp
  tables/run_changes.cpp
  tables/session_requests.cpp
  tables/session_search.cpp
  tables/shares.cpp
  webhooks/outbox.cpp
  webhooks/webhook_sender.cpp)
target_link_libraries(tenter_host PRIVATE PkgConfig::TenterRe2)
# This target is also tenter::tenter, the whole library.
target_link_libraries(tenter_host INTERFACE tenter_measure)
