#pragma once

#include <span>

#include <tenter/tools/change.hpp>

namespace tenter {

/// Whether the change could make git run a program, or send credentials elsewhere: a hook, or a key
/// of a config that git does not write by itself. `rest` is its path in the repository's own
/// folder. Blocks.
bool changes_what_git_runs(const Change& change, std::string_view rest);

/// Whether a file of this name and these bytes is deleted in a folder of the same name, as when a
/// repository or a project is moved. Blocks.
bool has_moved_with_folder(const Change& change, std::span<const Change> all);

}  // namespace tenter
