#pragma once

#include "store/sql_store.hpp"

namespace tenter {

/// `find_damage`, for a store that is about to delete the records that show it.
Task<std::string> find_damage(SqlStore& store, std::string session);

}  // namespace tenter
