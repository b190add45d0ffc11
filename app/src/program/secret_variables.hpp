#pragma once

namespace tenter::app {

/// A command could read our first environment in /proc/$PPID/environ. This moves a variable to
/// the heap, where `getenv` still finds it, and blanks the original.
void hide_from_proc(const char* variable);

}  // namespace tenter::app
