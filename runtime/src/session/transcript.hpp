#pragma once

#include <string>

#include <tenter/llm/message.hpp>

#include "core/session_link.hpp"

namespace tenter {

/// JSON Lines in Claude Code's format for `messages`, which start at position `first` of the
/// history.
std::string transcript_rows(const SessionLink& session, std::size_t first, History messages);

}  // namespace tenter
