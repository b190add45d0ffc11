#pragma once

#include <tenter/tools/standard_tools.hpp>

namespace tenter {

/// The most that one call of a standard tool shows the model.
inline constexpr std::size_t max_shown_bytes = 50'000;

// What the model gets in place of an empty result.
inline constexpr std::string_view no_output_note = "[No output.]";
inline constexpr std::string_view empty_file_note = "[The file is empty.]";
/// How the last line of a partial read starts.
inline constexpr std::string_view partial_read_note = "\n[Shown: lines ";

Tool read_file_tool(const Workspace& workspace);
Tool write_file_tool(const Workspace& workspace);
Tool patch_file_tool(const Workspace& workspace);
Tool search_tool(const Workspace& workspace, const Sandbox& sandbox);
Tool list_files_tool(const Workspace& workspace, const Sandbox& sandbox);
Tool run_command_tool(const Workspace& workspace, const StandardToolOptions& options);

/// The schema of an object with exactly these `properties`, which are given as JSON text.
json::value arguments_schema(std::string_view properties,
                             std::initializer_list<const char*> required);

/// For a tool that reads or writes what its `path` argument names.
ToolOptions reads_path(const Workspace& workspace);
ToolOptions writes_path(const Workspace& workspace);

/// A handler that runs blocking `work` off the loop.
Tool::Handler blocking_handler(std::string (*work)(const Invocation&));

}  // namespace tenter
