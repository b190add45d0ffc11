#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <tenter/io/json.hpp>
#include <tenter/tools/redaction.hpp>

namespace tenter {

/// Advice for a model whose arguments hold a marker that could end up in a file; else empty.
std::string redaction_marker_problem(const json::object& args);

bool holds_redaction_marker(std::string_view text);

/// Stands, a space apart, for the start or the end of a line that a tool has cut off.
inline constexpr std::string_view cut_mark = "[...]";

/// `text` with `marker` in place of what a cut has left of any of `secrets`. The tool that cuts
/// does not know them.
std::string with_markers_at_cuts(std::span<const std::string_view> secrets, std::string_view text,
                                 std::string_view marker);

}  // namespace tenter
