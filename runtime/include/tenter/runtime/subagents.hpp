#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <tenter/runtime/permission_guard.hpp>
#include <tenter/tools/tool.hpp>

namespace tenter {

/// A kind of child session. It can only take away from what its parent may do.
struct Subagent {
  std::string name;
  /// Tells the model when to choose it.
  std::string description;
  /// Follows the parent's system prompt.
  std::string prompt;
  Restrictions restrictions;
  /// 0: the parent's limit.
  int max_steps = 0;
  /// The names of skills that it gets with its task.
  std::vector<std::string> skills;
};

struct SubagentOptions {
  /// Folders of the user's own definitions, such as `~/.claude/agents`. The project's come first.
  std::vector<std::filesystem::path> user_folders;
  /// Read nothing above the workspace, even if it lies inside a repository.
  bool workspace_only = false;
};

/// Reads each Markdown file under `.claude/agents`, from the workspace up to its repository's root,
/// and then the user's. Blocks. A broken one is left out, and adds to `warnings`.
std::vector<Subagent> read_subagents(const Workspace& workspace, const SubagentOptions& options,
                                     std::vector<std::string>& warnings);

/// `spawn_agent`, which offers these, and `general-purpose` and `explore`. Of two with one name, in
/// any letter case, the first counts. Throws `std::invalid_argument` for a bad rule.
Tool spawn_agent_tool(std::vector<Subagent> subagents = {});

}  // namespace tenter
