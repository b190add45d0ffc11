#include <tenter/io/blocking.hpp>
#include <tenter/shell/paths.hpp>
#include <tenter/tools/control_files.hpp>
#include <tenter/tools/standard_tools.hpp>

#include "command/run_command.hpp"
#include "core/tool_definition.hpp"
#include "files/file_tools.hpp"
#include "paths/resolve.hpp"
#include "sandbox/confinement.hpp"
#include "search/search_tools.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

/// The file that a command would know as `path`, if that lies in its own `/tmp`. Blocks.
std::optional<ResolvedPath> in_temp_folder(const ResolvedPath& path, const fs::path& temp) {
  if (!path.aliases.empty() || !shell::is_within(path.real.native(), "/tmp")) return std::nullopt;
  const fs::path rest = path.real.lexically_relative("/tmp");
  // A folder of the machine's own is meant as that, and is outside the workspace.
  const fs::path top = "/tmp" / *rest.begin();
  std::error_code missing;
  if (rest != "." &&
      (shell::is_within(path.root.native(), top.native()) ||
       (!path.fenced && is_directory(top, missing) && !exists(temp / *rest.begin(), missing))))
    return std::nullopt;
  ResolvedPath found = resolve_path(temp, rest.native(), path.fenced);
  found.temporary = true;
  return found.inside_workspace() ? std::optional{found} : std::nullopt;
}

/// Lets a file tool reach what the session's commands do beside the workspace: their `/tmp`, and
/// for reading the repository around it.
Task<> reach_as_commands(const Workspace& workspace, const Sandbox& sandbox,
                         std::shared_ptr<SessionLink> session, Effects& effects) {
  ResolvedPath& path = (effects.writes.empty() ? effects.reads : effects.writes).front();
  if (path.inside_workspace()) co_return;
  const bool is_sandboxed = co_await is_active(sandbox);
  co_await blocking([&] {
    const bool may_read_around = effects.writes.empty() && !path.fenced && !is_strict(sandbox);
    const auto repository = may_read_around ? repository_above(workspace.root()) : std::nullopt;
    std::optional<ResolvedPath> found;
    if (repository && shell::is_within(path.real.native(), repository->native())) {
      open_to_reading(found.emplace(path));
    } else if (is_sandboxed) {
      found = in_temp_folder(path, temp_folder_of(sandbox, root_of(session)));
    }
    if (!found) return;
    path = *found;
    effects.directory = workspace.resolve("");
  });
}

}  // namespace

ToolSet standard_tools(const Workspace& workspace, const StandardToolOptions& options) {
  const auto reaching = [&](const Tool& tool) {
    detail::ToolDefinition definition = detail::ToolDefinition::of(tool);
    definition.in_session = [workspace, sandbox = options.sandbox](
                                const json::object& /*args*/, std::shared_ptr<SessionLink> session,
                                Effects& effects) {
      return reach_as_commands(workspace, sandbox, std::move(session), effects);
    };
    return detail::ToolDefinition::tool_of(std::move(definition));
  };
  return {reaching(read_file_tool(workspace)),
          reaching(staging(write_file_tool(workspace))),
          reaching(staging(patch_file_tool(workspace))),
          reaching(search_tool(workspace, options.sandbox)),
          reaching(list_files_tool(workspace, options.sandbox)),
          staging(run_command_tool(workspace, options)),
          staging(use_process_tool(options.sandbox))};
}

}  // namespace tenter
