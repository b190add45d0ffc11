#pragma once

#include <tenter/runtime/approval.hpp>

#include "loop/judgement.hpp"

namespace tenter {

/// Turns a ruling that lets a call of `ask_user` through into one that puts its question.
void ask_if_question(const RunContext& run, Judgement& judgement);

/// Adds what the person must know of who asks, and of what kind of answer is wanted.
void describe_asker(const RunContext& run, ApprovalRequest& request);

/// What the model is told, if the call is one of `ask_user` and a person has settled it.
std::optional<CallResult> result_of_question(const RunContext& run, const Judgement& judgement,
                                             const OpenCall& call);

}  // namespace tenter
