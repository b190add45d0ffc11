#pragma once

#include <string_view>

#include <tenter/io/json.hpp>
#include <tenter/tools/effects.hpp>
#include <tenter/tools/tool_kind.hpp>

namespace tenter {

inline constexpr std::string_view list_resources_tool = "list_mcp_resources";
inline constexpr std::string_view read_resource_tool = "read_mcp_resource";
inline constexpr std::string_view skill_tool = "load_skill";
inline constexpr std::string_view process_tool = "use_process";
inline constexpr std::string_view question_tool = "ask_user";
inline constexpr std::string_view spawn_tool = "spawn_agent";
/// For a call of that which names none.
inline constexpr std::string_view default_subagent = "general-purpose";
inline constexpr std::string_view fetch_tool = "web_fetch";

/// The name that hooks written for other agents know a tool by: `Write` for `write_file`.
/// A tool that is not standard keeps its own.
std::string_view external_name(std::string_view tool);

/// The external name of the standard tool that `name` is either name of, in any letter case; or
/// else `name`.
std::string_view standard_spelling(std::string_view name);

/// The reverse: `run_command` for `Bash` or `bash`.
std::string_view internal_name(std::string_view name);

/// By either name, in any letter case.
bool is_standard_tool(std::string_view name);

/// `other` for a tool that is not standard.
ToolKind standard_kind(std::string_view tool);

/// What a standard tool of this name would do in `workspace`, or else the current directory. It
/// follows no symlink, because it must not block.
Effects assumed_effects(std::string_view tool, const json::object& args,
                        const std::filesystem::path& workspace);

}  // namespace tenter
