#pragma once

#include "run/run_context.hpp"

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
  /// As in `Decision`.
  bool temporary = false;
  /// What the hooks have for the model.
  std::string context;
  /// Why a `before_tool` hook asked about the call, if one did.
  std::string hooks_question;
};

/// Validates the arguments, which are JSON text, and has the tool declare their effects.
Task<Invocation> prepare(const RunContext& run, const ToolCall& request,
                         std::string_view arguments);

/// `before_tool`, the workspace's bounds, the guard and, if that asks, `permission_request`.
/// Must be awaited shielded.
Task<Judgement> judge(const RunContext& run, Invocation call, const HookObserver& observer);

/// Lets hooks and deny rules stop a call that a person has approved since `judge` saw it. Its
/// arguments stay as they were shown. Must be awaited shielded.
Task<> judge_approved(const RunContext& run, const Invocation& requested, Judgement& judgement,
                      const HookObserver& observer);

}  // namespace tenter
