#pragma once

#include <tenter/hooks/hook_manager.hpp>
#include <tenter/runtime/events.hpp>
#include <tenter/runtime/permission_guard.hpp>
#include <tenter/runtime/run_agent.hpp>

#include "session/session.hpp"

namespace tenter {

/// What one run works with, with a default in place of each option that was left out.
struct RunContext {
  Session& session;
  ToolSet tools;
  HookManager hooks;
  const PermissionGuard& guard;
  const EventEmitter* emitter;
  const Snapshots* snapshots;
  Limits limits;

  void emit(Event event) const {
    if (!emitter) return;
    event.session_id = session.id();
    if (event.call) event.step = event.call->step();
    emitter->emit(event);
  }
};

}  // namespace tenter
