#pragma once

#include <span>
#include <string_view>

#include "sqlite/database.hpp"

namespace tenter {

/// Step N takes a journal from format N to N + 1, so their number is the current format.
std::span<const std::string_view> journal_migrations();

/// Opens, creates or migrates a journal. Nothing is written to a file that is refused. The caller
/// keeps other processes from doing the same meanwhile.
Database open_journal(const std::filesystem::path& file, std::span<const std::string_view> steps);

/// For a journal that cannot be written. One of an older format is read from a migrated copy.
Database open_read_only_journal(const std::filesystem::path& file);

}  // namespace tenter
