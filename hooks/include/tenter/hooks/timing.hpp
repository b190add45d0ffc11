#pragma once

#include <string_view>

namespace tenter {

/// When a hook runs. Later releases add timings.
enum class Timing {
  before_tool,
  after_tool,
  /// A call needs approval, and no person has been asked yet.
  permission_request,

  // Session hooks, with what their `SessionContext` holds.

  /// Before each request to the model, retries aside.
  before_model,
  /// `text`: the reply's.
  after_model,
  /// `text`: the prompt, which is not yet stored.
  user_prompt_submit,
  /// The model has answered. `text`: its answer; and `stop_hook_active`.
  stop,
  /// An `AgentState`'s first run. `subject`: `startup` or `resume`. Also after a summary:
  /// `compact`.
  session_start,
  /// `subject`: the reason given to `end_session`.
  session_end,
  /// A person is about to be asked. `subject`: `permission_prompt`; `text`: a message for them.
  notification,
  /// The history is about to be compacted. `subject`: `auto` or `manual`; `text`: what the user
  /// asked the summary to keep. A hook's context joins that.
  pre_compact,
  /// `subject`: likewise; `text`: the summary, if one was needed.
  post_compact,

  /// A call has run, and its changes to the workspace have yet to be applied.
  before_apply,
  /// A call's command is about to reach a host for the first time.
  before_connect,

  /// A child session is about to start, and gets the hooks' context. `subject`: the subagent's
  /// name; `text`: its prompt.
  subagent_start,
  /// As `stop`, for a child session. `subject`: the subagent's name.
  subagent_stop,
};

/// Whether a hook's objection sends the model back to work.
constexpr bool is_stop(Timing timing) {
  return timing == Timing::stop || timing == Timing::subagent_stop;
}

/// Whether its hooks are given a call, and not a `SessionContext`.
constexpr bool is_for_calls(Timing timing) {
  return timing <= Timing::permission_request || timing == Timing::before_apply ||
         timing == Timing::before_connect;
}

/// The enumerator's name, as records and JSON spell it.
std::string_view to_string(Timing timing);

}  // namespace tenter
