#pragma once

#include <string>

#include <tenter/host/session_host.hpp>

namespace tenter {

class HostTables;

/// As `SessionHost::sessions`. The conditions that no index serves are tried on one page of the
/// list at a time, off the loop, so a long search holds up neither the loop nor the database.
Task<Page<HostedSession>> search_sessions(HostTables& tables, std::string tenant, PageQuery page,
                                          SessionFilter filter);

}  // namespace tenter
