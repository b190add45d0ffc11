#pragma once

#include "core/registry.hpp"

// A shadow hook is in no chain. Its launcher has its place there, and starts it in the background.
// So a chain without shadow hooks has nothing to check.

namespace tenter {

/// Gives `shadow` its `launcher`.
void add_launcher(RegisteredHook& shadow);

}  // namespace tenter
