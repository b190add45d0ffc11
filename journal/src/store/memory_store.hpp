#pragma once

#include "store/store.hpp"

namespace tenter {

/// A journal in memory, for a dry run. It signs nothing, but gives `signing_key_file` as its key's
/// place, so that calls which name that are refused as they would be in a real run.
Journal dry_run_journal(std::filesystem::path signing_key_file);

}  // namespace tenter
