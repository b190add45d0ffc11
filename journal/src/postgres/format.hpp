#pragma once

#include <span>
#include <string>
#include <string_view>

#include "postgres/connection.hpp"

namespace tenter::postgres {

/// Entry N takes the schema from format N to N + 1.
std::span<const std::string_view> migrations();

/// Creates or migrates the schema, one node at a time, and refuses one that is newer. Gives the
/// name of the channel that all nodes listen to. Blocks.
std::string set_up(const Address& address, std::span<const std::string_view> steps);

/// The same, but it refuses a schema that is missing. It leaves an older one to the nodes that may
/// still use it, since its sessions and records read the same.
std::string require_set_up(const Address& address);

}  // namespace tenter::postgres
