#pragma once

#include "core/registry.hpp"

namespace tenter {

inline std::string_view name_of(Verdict::Action action) {
  switch (action) {
    case Verdict::Action::proceed:
      return "proceed";
    case Verdict::Action::allow:
      return "allow";
    case Verdict::Action::ask:
      return "ask";
    case Verdict::Action::skip:
      break;
  }
  return "skip";
}

Task<Decision> run_before_chain(Registry registry, Invocation call, HookObserver observer);
Task<Decision> run_approved_chain(Registry registry, Invocation call, HookObserver observer);
/// For `before_tool` or `permission_request`. A rewrite ends it, and is not carried out.
Task<Decision> run_shadow_chain(Registry registry, Timing timing, Invocation call, bool is_repeat,
                                HookObserver observer);
/// Must be awaited shielded.
Task<Decision> run_permission_chain(Registry registry, Invocation call, HookObserver observer);
Task<ApplyDecision> run_apply_chain(Registry registry, ApplyContext context, HookObserver observer);
Task<Decision> run_connect_chain(Registry registry, ConnectContext context, HookObserver observer);
Task<SessionDecision> run_session_chain(Registry registry, SessionContext context,
                                        HookObserver observer);
Task<std::string> run_after_chain(Registry registry, AfterToolContext context,
                                  HookObserver observer, Images* images);

}  // namespace tenter
