#pragma once

#include <set>
#include <string>

#include "interactive/interactive_session.hpp"

// Showing and changing an interactive session's permissions.
namespace tenter::app {

std::set<std::string> mode_names();

/// What Shift-Tab goes to. It never reaches a mode that does without the person.
PermissionMode mode_after(PermissionMode mode);

/// `/mode`: shows the modes, or switches to the one that `name` names.
void choose_mode(InteractiveSession& session, const std::string& name);
/// `/permissions`: the same, but it shows the rules too.
void choose_permissions(InteractiveSession& session, const std::string& name);

}  // namespace tenter::app
