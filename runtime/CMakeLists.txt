tenter_layer(runtime USES hooks tools llm io SOURCES
  events/event_emitter.cpp
  events/event_json.cpp
  loop/budget.cpp
  loop/call_pipeline.cpp
  loop/run_agent.cpp
  permission/permission_guard.cpp
  session/agent_state.cpp
  session/session.cpp)
