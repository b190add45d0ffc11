#pragma once

#include "fork/tree_copy.hpp"

namespace tenter {

/// A virtualenv's scripts and editable installs name the workspace by its absolute path. This makes
/// them name the fork, so that `pip install` there does not change the original. Blocks.
void redirect_virtualenvs(TreeCopy& tree);

}  // namespace tenter
