#pragma once

#include "server/services/call.hpp"
#include "tables/documents.hpp"

namespace tenter::app::anthropic {

inline constexpr std::size_t max_title_characters = 512;

/// Creates the session that the request's body describes, with a workspace of its own and its
/// resources in it, and sends its initial events. A failure leaves no session, unless the request
/// has an idempotency key or the session has started to run.
Task<Document> create_session(const Call& call);

/// Removes an idle session with its workspace.
Task<> remove_session(const Call& call, HostedSession session);

}  // namespace tenter::app::anthropic
