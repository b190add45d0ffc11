#pragma once

#include <tenter/shell/analysis.hpp>

namespace tenter::shell {

/// Whether it is git or a tool of git's, and may rewrite any file of the working tree.
bool rewrites_working_tree(const Command& command);

/// Whether something other than git could change files outside the workspace, if it were let.
bool may_stray(const Analysis& analysis);

/// Whether the whole working tree is to be writable for the commands: where git needs that, and
/// where only git or a package manager could use it.
bool opens_working_tree(const Analysis& analysis);

}  // namespace tenter::shell
