#pragma once

#include <tenter/tools/tool.hpp>
#include <tenter/tools/workspace.hpp>

namespace tenter {

/// The most that one call of a standard tool shows the model.
inline constexpr std::size_t max_shown_bytes = 50'000;

inline constexpr std::string_view no_output_note = "[No output.]";

/// Ends `result` with a remark of Tenter's own, and says so in its details.
void add_note(ToolResult& result, std::string_view note);
/// A success that is nothing but such a remark.
ToolResult only_note(std::string_view note);

/// The schema of an object with exactly these `properties`, which are given as JSON text.
json::value arguments_schema(std::string_view properties,
                             std::initializer_list<const char*> required);

/// For a tool that reads or writes what its `path` argument names.
ToolOptions reads_path(const Workspace& workspace);
ToolOptions writes_path(const Workspace& workspace);

/// Marks a tool that changes files only with `write_for` or `run_confined`.
Tool staging(const Tool& tool);

/// A handler that runs blocking `work` off the loop.
Tool::Handler blocking_handler(ToolResult (*work)(const Invocation&));

}  // namespace tenter
