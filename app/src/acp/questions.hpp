#pragma once

#include <tenter/runtime/approval.hpp>

// How a call of `ask_user` is put to an editor.

namespace tenter::app {

/// By the parameters of `initialize`.
bool shows_forms(const json::object& introduction);

/// For `elicitation/create`, without the session; and what its result says.
json::object form_for(const ApprovalRequest& question);
Approval answer_in_form(const json::object& result);

/// The same for `session/request_permission`, which every editor has, but which takes no text.
json::object choice_for(const ApprovalRequest& question);
Approval answer_in_choice(const json::object& result, const ApprovalRequest& question);

}  // namespace tenter::app
