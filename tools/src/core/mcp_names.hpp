#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

// Names of letters, digits, `_` and `-`, as rules and hooks know them. Models get a `short_form`.
namespace tenter::mcp {

/// `mcp__NAME__`. The name has no `__`, so a rule for one server never covers another.
std::string prefix_for(std::string_view server);

/// A distinct name for each of the distinct `tools`. One that needs no change gets none.
std::vector<std::string> names_for(std::string_view prefix, std::span<const std::string> tools);

}  // namespace tenter::mcp
