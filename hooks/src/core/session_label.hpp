#pragma once

#include <string>

#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "core/session_link.hpp"

namespace tenter {

/// Completes a line of a host's log, which mixes many sessions. Empty for any other session.
inline std::string in_hosted_session(const SessionLink* session) {
  if (!session || session->tenant.empty()) return {};
  return fmt::format(" in the session {} of the tenant {}", session->id,
                     printable_line(session->tenant));
}

}  // namespace tenter
