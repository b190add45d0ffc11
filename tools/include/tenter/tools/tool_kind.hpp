#pragma once

#include <string_view>

namespace tenter {

/// What a tool is for, so that a front end can show its calls. Guards judge `Effects` instead.
enum class ToolKind { other, read, search, edit, execute, fetch };

/// The enumerator's name, as JSON spells it.
std::string_view to_string(ToolKind kind);

}  // namespace tenter
