#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tenter {

/// A Markdown file under `.claude/commands`, in Claude Code's format. Like a skill it is text, and
/// grants nothing.
struct CustomCommand {
  /// In lower case, with a colon after each folder, as in `git:commit`.
  std::string name;
  std::string description;
  std::string argument_hint;
  /// What the body calls its arguments, in their order.
  std::vector<std::string> argument_names;
  std::string body;
  /// Why it cannot be used; usually empty.
  std::string problem;
};

/// Those from the workspace up to its repository's root, and then the user's. Of two with one name,
/// the first counts. Blocks.
std::vector<CustomCommand> read_custom_commands(const std::filesystem::path& workspace);

/// In any letter case, and also without its folders if no other has that name. Null if there is
/// none.
const CustomCommand* find_command(std::span<const CustomCommand> commands, std::string_view name);

}  // namespace tenter
