#pragma once

#include <optional>
#include <string>

#include <tenter/tools/guard.hpp>
#include <tenter/tools/tool.hpp>

#include "core/session_link.hpp"

namespace tenter {

class ChangeStage;
struct CommandContext;

/// A call's place in a session.
struct CallOrigin {
  std::shared_ptr<SessionLink> session;
  std::string call_id;
  int step = 0;
};

/// Validates `args` and has the tool declare their effects. A failure, or a cancellation,
/// makes the call invalid.
Task<Invocation> prepare_call(Tool tool, json::object args, CallOrigin origin);

/// The same call with other arguments, prepared anew.
Task<Invocation> rewrite_call(const Invocation& call, json::object args);

/// A call that cannot run, because of `problem`.
Invocation invalid_call(std::string tool, json::object args, CallOrigin origin,
                        std::string problem);

/// Why the call cannot run, worded for the model; empty if it is valid.
const std::string& problem_with(const Invocation& call);

/// Null for a call outside a session.
const std::shared_ptr<SessionLink>& session_of(const Invocation& call);

/// What guards have hidden from the call.
std::span<const HiddenFiles> hidden_files_of(const Invocation& call);

/// What guards have given `also_scan`.
std::span<const std::filesystem::path> scanned_paths_of(const Invocation& call);

/// Whether its tool makes all of its changes through a `ChangeStage`, if it is given one.
bool stages_changes(const Invocation& call);
void set_stage(const Invocation& call, std::weak_ptr<ChangeStage> stage);

/// The call does not keep it alive.
void set_command_context(const Invocation& call, std::weak_ptr<CommandContext> context);
/// Whether the call's command has been let through the proxy.
bool has_connected(const Invocation& call);

/// What a guard has given `freeze_files`.
struct FrozenFiles {
  std::string pattern;
  std::function<bool(const std::filesystem::path&)> matches;
};
std::vector<FrozenFiles> frozen_files_of(const Invocation& call);

/// The most of a file that is kept in a `FileEdit`.
inline constexpr std::size_t max_remembered_file_bytes = std::size_t{1} << 20U;

/// For the tool, while it runs: keeps `edit` for the `after_tool` hooks, unless it is too large.
void remember_edit(const Invocation& call, FileEdit edit);

/// Whether it writes to a background command's input, which hooks for commands see as one.
bool is_typed_command(const Invocation& call);

/// Whether validation changed the arguments to make them fit.
bool was_mended(const Invocation& call);

/// A model's arguments as an object. Text that is not one is kept under the key `invalid_json`.
json::object arguments_of(std::string_view text);

/// The start of the variable that marks a session's processes, so that they can be found after a
/// crash. The step's number follows.
std::string process_marker(std::string_view session_id);

/// The refusal for a call that declares a path outside its workspace.
std::optional<std::string> leaves_workspace(const Invocation& call);

/// Runs a valid call that `prepare_call` made. The tool's exceptions become error results.
Task<ToolResult> execute_call(const Invocation& call);

}  // namespace tenter
