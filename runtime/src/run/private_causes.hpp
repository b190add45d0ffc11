#pragma once

#include <string>

#include <tenter/llm/model.hpp>

#include "session/session.hpp"

// Tenants read a hosted session's errors, and a cause may name the operator's servers, accounts
// and files. So there it goes to the log, and the session is told only the kind of failure.
namespace tenter {

std::string shown_cause(Session& session, const ModelError& error);
/// Of the exception that is being handled.
std::string shown_cause(Session& session);

}  // namespace tenter
