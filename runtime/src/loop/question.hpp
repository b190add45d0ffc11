#pragma once

#include <tenter/runtime/approval.hpp>

#include "run/run_context.hpp"

namespace tenter {

/// Whether the call is one of `ask_user`.
bool is_question(const RunContext& run, const Invocation& call);

/// Adds what the person must know of who asks, and of what kind of answer is wanted.
void describe_asker(const RunContext& run, ApprovalRequest& request);

/// What the model is told of the answer.
CallResult result_of(const record::Answered& answer);

}  // namespace tenter
