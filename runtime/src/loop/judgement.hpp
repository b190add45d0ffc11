#pragma once

#include "loop/run_context.hpp"

namespace tenter {

/// All that can be said of a call without asking a person or running it.
struct Judgement {
  /// With its final arguments.
  Invocation call;
  Ruling ruling;
  /// How a denial is recorded.
  Outcome refusal = Outcome::denied;
  bool rewritten = false;
  bool substituted = false;
  /// What the hooks have for the model.
  std::string context;
};

/// Validates the arguments, which are JSON text, and has the tool declare their effects.
Task<Invocation> prepare(const RunContext& run, const ToolCall& request,
                         std::string_view arguments);

/// `before_tool`, the workspace's bounds, the guard and, if that asks, `permission_request`.
/// Must be awaited shielded.
Task<Judgement> judge(const RunContext& run, Invocation call, const HookObserver& observer);

}  // namespace tenter
