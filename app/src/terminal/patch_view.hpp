#pragma once

#include <string>
#include <string_view>

#include <tenter/runtime/snapshots.hpp>
#include <tenter/tools/invocation.hpp>

#include "terminal/screen.hpp"

namespace tenter::app {

/// A unified diff, safe for a terminal and in its colours, with each line after `indent`.
std::string coloured_patch(const Screen& screen, std::string_view patch,
                           std::string_view indent = {});

/// The first lines of what a `patch_file` or `write_file` call takes out and puts in, as a diff has
/// them; nothing for any other call.
std::string edit_excerpt(const Invocation& call);

/// A pipe gets the exact bytes, for git apply.
void print_diff(const SessionDiff& diff);

/// `way_back` is the command that takes the undo back, and `way_on` the one that forces it. That is
/// empty if it was forced.
void print_undo(const UndoReport& report, std::string_view way_back, std::string_view way_on);

}  // namespace tenter::app
