tenter_layer(runtime USES hooks tools llm io SOURCES
  events/event_emitter.cpp
  events/event_json.cpp
  journal/journal.cpp
  journal/memory_store.cpp
  journal/record_codec.cpp
  journal/sqlite/claims.cpp
  journal/sqlite/database.cpp
  journal/sqlite/format.cpp
  journal/sqlite/sqlite_store.cpp
  journal/sqlite/worker.cpp
  journal/trail.cpp
  loop/batch.cpp
  loop/budget.cpp
  loop/call_path.cpp
  loop/check_call.cpp
  loop/judgement.cpp
  loop/run_agent.cpp
  loop/run_context.cpp
  permission/permission_guard.cpp
  permission/rule_book.cpp
  session/agent_state.cpp
  session/link.cpp
  session/session.cpp
  session/transcript.cpp
  snapshots/git.cpp
  snapshots/ignore_rules.cpp
  snapshots/net_change.cpp
  snapshots/restore.cpp
  snapshots/scan.cpp
  snapshots/snapshots.cpp
  snapshots/step_snapshots.cpp
  snapshots/store_files.cpp
  snapshots/undo.cpp
  snapshots/workspace_turn.cpp)

target_link_libraries(tenter_runtime PRIVATE SQLite::SQLite3)
