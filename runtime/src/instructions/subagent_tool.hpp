#pragma once

#include <span>
#include <string_view>

#include <tenter/runtime/subagents.hpp>

namespace tenter {

/// In any letter case; null if there is none.
const Subagent* find_subagent(std::span<const Subagent> subagents, std::string_view name);

}  // namespace tenter
