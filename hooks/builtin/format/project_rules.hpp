#pragma once

#include <string>

#include <tenter/io/path.hpp>

// What a project says of a file's formatting in places that the formatter does not read when it is
// given that one file. These block.

namespace tenter {

/// As `cargo fmt` would pass it to rustfmt. Empty if rustfmt's own settings decide.
std::string rust_edition_of(const ResolvedPath& file);

/// Whether a `.prettierignore` in any folder above `file` lists it. Prettier reads only the one
/// where it starts.
bool is_ignored_by_prettier(const ResolvedPath& file);

}  // namespace tenter
