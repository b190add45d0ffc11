#pragma once

#include <span>
#include <string>

#include <tenter/tools/change.hpp>

// Lists of changes in words. Many changes are counted by folder, and none is left out silently.
namespace tenter {

/// Such as "deleted .env, modified a.c and changed 1,204 files in node_modules/".
std::string listed(std::span<const Change> changes);

/// A patch for a person, with the files that `reason` names first. Blocks.
std::string patch_for_approval(std::span<const Change> changes, std::string_view reason);

}  // namespace tenter
