#pragma once

#include <optional>
#include <vector>

#include <tenter/runtime/agent_state.hpp>
#include <tenter/runtime/events.hpp>

// What an editor is shown, as the `update` of a `session/update`.
namespace tenter::app {

/// Its `toolCallId`.
std::string id_of(const Invocation& call);

/// A remark of Tenter's own, in a paragraph among the model's words.
json::object remark(std::string_view text);

std::optional<json::object> update_for(const Event& event);

/// A stored history, as it would have looked.
std::vector<json::object> updates_for(const AgentState& state, const HookManager& hooks);

/// The `toolCall` and the `options` of a `session/request_permission`.
json::object question_about(const ApprovalRequest& request);
Approval approval_in(const json::object& answer);

}  // namespace tenter::app
